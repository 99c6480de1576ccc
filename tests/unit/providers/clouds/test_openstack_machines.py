import base64
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import (
    InvalidInput,
    NotFound,
    Refused,
    Unreachable,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.contract import (
    ATTEMPT_TAG,
    ENDING,
    FAILED,
    OWNER_TAG,
    PENDING,
    RUNNING,
    STORE_TAG,
    Ingress,
    Launch,
    Machine,
    NoCapacity,
    OverQuota,
    Quota,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack import machines
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack.machines import launcher

from tests.clouds.openstack import (
    EXTENSIONS,
    NO_VALID_HOST,
    OTHER_PROJECT,
    external_network,
    id_of,
    image,
    named,
    rule,
    security_group,
    subnet,
)
from tests.clouds.openstack_fixtures import account, cloud_fixture  # noqa: F401
from tests.clouds.server import Reply

LAUNCH = Launch("gpu.1", "owner-1", "try-1", "m1.small", "default", "amd64", id_of("Ubuntu 24.04"))
PUBLIC = replace(LAUNCH, assign_public_ip=True)
CREATE = "POST /compute/v2.1/servers"


@pytest.fixture
def nova(cloud):
    cloud.build_polls = 0
    return launcher(account(cloud))


def find(nova, launch=LAUNCH):
    return nova.find(launch.name, launch.owner)


def started(nova, launch=LAUNCH):
    nova.launch(launch)
    return find(nova, launch)[-1]


def remove(nova, machine):
    nova.terminate(machine)
    assert [each.state for each in find(nova)] == [ENDING]
    assert find(nova) == []


def request_for(cloud, nova, **changes):
    nova.launch(replace(LAUNCH, **changes))
    return cloud.servers()[-1]["request"]


def writes(cloud):
    return cloud.calls("(POST|PUT|DELETE) /(compute|network)")


def test_a_machines_life(cloud, nova):
    cloud.build_polls, cloud.addresses = 2, ["10.0.0.77"]
    nova.check(PUBLIC)
    assert writes(cloud) == []
    made = nova.launch(LAUNCH)
    assert [find(nova)[0].state for _ in range(2)] == [PENDING, PENDING]
    (machine,) = find(nova)
    facts = {"name": "gpu.1", "instance_type": "m1.small", "zone": "nova", "tags": LAUNCH.all_tags}
    assert machine == nova.connect(machine, LAUNCH) == Machine(made, "try-1", RUNNING, "10.0.0.77", **facts)
    remove(nova, machine)
    nova.terminate(machine)
    nova.release(LAUNCH.owner)
    assert cloud.servers() == cloud.ports() == []


def test_every_option_is_in_the_create_call(cloud, nova):
    options = {"subnets": ("private-v4",), "security_groups": ("ssh",), "ssh_key": "fleet", "user_data": "#é"}
    cloud.security_groups.append(named("ssh", id="theirs", project_id=OTHER_PROJECT))
    tags = {"team": "ml", OWNER_TAG: "forged"}
    assert request_for(cloud, nova, zone="edge", image="Ubuntu 24.04", tags=tags, **options) == {
        "name": "gpu.1",
        "flavorRef": "f-m1.small",
        "imageRef": id_of("Ubuntu 24.04"),
        "availability_zone": "edge",
        "metadata": {"team": "ml", OWNER_TAG: "owner-1", ATTEMPT_TAG: "try-1"},
        "networks": [{"uuid": id_of("private")}],
        "security_groups": [{"name": id_of("ssh")}],
        "key_name": "fleet",
        "user_data": base64.b64encode("#é".encode()).decode(),
    }


def test_the_zone_default_is_sent_only_if_nova_has_it(cloud, nova):
    assert "availability_zone" not in request_for(cloud, nova)
    cloud.zones["default"] = True
    assert request_for(cloud, nova)["availability_zone"] == "default"


@pytest.mark.parametrize(
    ("kind", "asked", "min_disk", "volume"),
    [
        ("m1.large", 50, 0, None),
        ("m1.large", 80, 0, None),
        ("m1.large", 100, 0, 100),
        ("c1.diskless", 10, 0, 10),
        ("c1.diskless", None, 0, 20),
        ("c1.diskless", None, 30, 30),
    ],
)
def test_root_disk(cloud, nova, kind, asked, min_disk, volume):
    cloud.images[0]["min_disk"] = min_disk
    request = request_for(cloud, nova, instance_type=kind, root_disk_gib=asked)
    disks = [
        (d["uuid"], d["volume_size"], d["delete_on_termination"]) for d in request.get("block_device_mapping_v2", ())
    ]
    assert disks == ([(LAUNCH.image, volume, True)] if volume else [])


@pytest.mark.parametrize(
    ("changes", "kind", "said"),
    [
        ({"spot": True}, InvalidInput, "no spot"),
        ({"instance_profile": "role"}, InvalidInput, "instance_profile"),
        ({"kms_key": "alias/disks"}, InvalidInput, "kms_key"),
        ({"metadata_hop_limit": 2}, InvalidInput, "metadata_hop_limit"),
        ({"tags": {"a/b": "c"}}, InvalidInput, "tag 'a/b'"),
        ({"user_data": "x" * 49150}, InvalidInput, "49149 bytes"),
        ({"instance_type": "x1.theirs"}, NotFound, "no flavor x1.theirs.*m1.small"),
        ({"zone": "moon"}, InvalidInput, "edge, nova"),
        ({"zone": "closed"}, NoCapacity, "zone closed is not available"),
        ({"image": id_of("nothing")}, NotFound, "no image"),
        ({"image": "ubuntu-26.04"}, NotFound, "only by its id"),
        ({"image": "twin"}, InvalidInput, "by its id: one, two"),
        ({"image": id_of("queued")}, InvalidInput, "is queued"),
        ({"image": "Ubuntu 24.04 ARM"}, InvalidInput, "for arm64.*amd64"),
        ({"image": "wide"}, InvalidInput, "30 GiB.*root_disk"),
        ({"image": "hungry"}, InvalidInput, "4096 MiB"),
        ({"ssh_key": "no such/key"}, NotFound, "no key pair no such/key"),
        ({"subnets": ("lan",)}, NotFound, "private, private-v4"),
        ({"security_groups": ("web",)}, NotFound, "default, ssh"),
        ({"floating_network": "private"}, NotFound, "no external network private. It has: public"),
    ],
)
def test_bad_launches_make_nothing(cloud, nova, changes, kind, said):
    cloud.zones["closed"] = False
    cloud.images += [image("twin", id="one"), image("twin", id="two"), image("queued", status="queued")]
    cloud.images += [image("wide", virtual_size=30 * 2**30), image("hungry", min_ram=4096)]
    for step in (nova.check, nova.launch):
        with pytest.raises(kind, match=said):
            step(replace(LAUNCH, **changes))
    assert writes(cloud) == []


def test_a_shared_image_is_taken_by_its_id(cloud, nova):
    assert request_for(cloud, nova, image=id_of("ubuntu-26.04"))["imageRef"] == id_of("ubuntu-26.04")


def test_several_networks_need_a_choice(cloud, nova):
    cloud.networks += [named("storage"), external_network("campus"), named("theirs", project_id=OTHER_PROJECT)]
    cloud.subnets += [subnet("storage", "storage", "10.9.0.0/24") | {"id": "same-name"}]
    with pytest.raises(InvalidInput, match=r"`subnets` to one of: private, storage\."):
        nova.check(LAUNCH)
    with pytest.raises(InvalidInput, match="`floating_network` to one of: campus, public"):
        nova.check(replace(PUBLIC, subnets=("private",)))
    launch = replace(LAUNCH, subnets=("storage", id_of("private")), floating_network="campus")
    machine = nova.connect(started(nova, launch), launch)
    (floating,) = cloud.floating_ips()
    assert machine.private_ip.startswith("10.9.0.")
    assert (floating["floating_network_id"], floating["port_id"]) == (id_of("campus"), cloud.ports()[0]["id"])


def test_one_of_several_subnets_takes_a_port_that_does_not_stay_behind(cloud, nova):
    cloud.subnets.append(subnet("second", "private", "10.0.1.0/24"))
    launch = replace(LAUNCH, subnets=("second",), security_groups=("ssh",))
    cloud.refuse(CREATE, times=1)
    with pytest.raises(Refused, match="os_compute_api:servers:create"):
        nova.launch(launch)
    assert cloud.ports() == []
    cloud.fail(CREATE, Reply("", 504), times=1)
    with pytest.raises(Unreachable):
        nova.launch(launch)
    assert len(cloud.ports()) == 1
    machine = started(nova, launch)
    assert machine.private_ip.startswith("10.0.1.")
    assert [port["security_groups"] for port in cloud.ports()] == [[id_of("ssh")]]
    remove(nova, machine)
    nova.release(launch.owner)
    assert cloud.ports() == []


def test_a_lost_reply_is_not_retried_and_the_server_is_found(cloud, nova):
    cloud.after_launch = lambda _: True
    with pytest.raises(Unreachable):
        nova.launch(LAUNCH)
    assert len(cloud.calls(CREATE)) == 1
    assert [each.id for each in find(launcher(account(cloud)))] == [cloud.servers()[0]["id"]]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda _: Reply("", 500),
        lambda _: Reply("", 503),
        lambda _: Reply({}, 202),
        lambda r: replace(r, cut_short=True),
    ],
)
def test_a_doubtful_reply_is_not_retried(cloud, nova, spoil):
    cloud.fail(CREATE, spoil)
    with pytest.raises(Unreachable):
        nova.launch(LAUNCH)
    assert len(cloud.servers()) == 1


def test_a_throttled_launch_is_retried(cloud, nova):
    cloud.throttle(CREATE, times=2)
    assert [nova.launch(LAUNCH)] == [server["id"] for server in cloud.servers()]
    assert cloud.waits == [1, 2]


@pytest.mark.parametrize(
    ("limits", "quota"),
    [
        ({"instances": 1, "cores": 3}, Quota(room=0)),
        ({"cores": 3, "ram": 4096}, Quota(counts="vcpus", room=2)),
        ({"ram": 5000}, Quota(counts="memory_mib", room=2952)),
    ],
)
def test_a_full_quota_tells_what_still_fits(cloud, nova, limits, quota):
    cloud.quota |= limits
    nova.check(LAUNCH)
    nova.launch(LAUNCH)
    for step in (nova.check, nova.launch):
        with pytest.raises(OverQuota, match="ask the cloud's operator for more") as caught:
            step(replace(LAUNCH, instance_type="m1.large"))
        assert caught.value.quota == quota
    assert len(cloud.servers()) == 1


@pytest.mark.parametrize(
    ("resource", "quota"), [("class:VCPU", Quota(counts="vcpus", room=6)), ("class:VGPU", Quota(types=r"m1\.small"))]
)
def test_a_unified_limit(cloud, nova, resource, quota):
    said = f"Project p is over a limit for [Resource {resource} is over limit of 10 due to current usage 4 and delta 8]"
    cloud.fail(CREATE, Reply({"forbidden": {"message": said}}, 403))
    with pytest.raises(OverQuota, match="operator for more") as caught:
        nova.launch(LAUNCH)
    assert caught.value.quota == quota


def test_a_zone_that_closes_at_the_last_moment(cloud, nova):
    cloud.fail(CREATE, Reply({"badRequest": {"message": "The requested availability zone is not available"}}, 400))
    with pytest.raises(NoCapacity):
        nova.launch(replace(LAUNCH, zone="edge"))


def test_a_fault_that_is_written_after_the_state_is_waited_for(cloud, nova, monkeypatch):
    cloud.shortages.add(("m1.small", "nova"))
    monkeypatch.setattr(machines, "sleep", cloud.waits.append)
    cloud.fail("GET .*/servers/.{36}$", lambda r: replace(r, body={"server": r.body["server"] | {"fault": None}}), 1)
    assert started(nova, replace(LAUNCH, zone="nova")).no_capacity
    assert cloud.waits == [0, 1]


def test_a_network_without_a_subnet_is_no_choice(cloud, nova):
    cloud.networks.append(named("bare"))
    assert request_for(cloud, nova)["networks"] == [{"uuid": id_of("private")}]


def test_a_shortage_and_the_next_attempt_oldest_first(cloud, nova):
    cloud.shortages.add(("m1.small", "nova"))
    started(nova, replace(LAUNCH, zone="nova"))
    nova.launch(replace(LAUNCH, zone="edge", attempt="try-2"))
    found = [(each.attempt, each.state, each.fault, each.no_capacity) for each in find(nova)]
    assert found == [("try-1", FAILED, NO_VALID_HOST, True), ("try-2", RUNNING, "", False)]


def test_find_goes_by_owner_whatever_the_name(cloud, nova):
    launch = replace(LAUNCH, name="gpu(1")
    ours = [nova.launch(launch), nova.launch(launch)]
    for owner in "abc":
        nova.launch(replace(launch, owner=owner))
    for _ in range(2):
        assert [each.id for each in find(nova, launch)] == ours
    assert cloud.requests[-1].query["name"] == "^gpu.1$"
    cloud.servers()[0]["name"] = "renamed"
    for asker in (nova, launcher(account(cloud))):
        assert [each.id for each in find(asker, launch)] == ours


def test_a_cell_that_is_down_does_not_look_like_no_machine(cloud, nova):
    started(nova)
    cloud.cell_down = True
    for ask in (lambda: find(nova), lambda: nova.get(cloud.servers()[0]["id"]), lambda: nova.of_store("any")):
        with pytest.raises(Unreachable, match="cell"):
            ask()


def test_a_floating_ip_is_made_once_even_if_the_reply_is_lost(cloud, nova):
    machine = started(nova)
    cloud.fail("POST .*/floatingips", lambda _: None, times=1)
    with pytest.raises(Unreachable):
        nova.connect(machine, PUBLIC)
    connected = launcher(account(cloud)).connect(machine, PUBLIC)
    assert [connected.public_ip] == [each["floating_ip_address"] for each in cloud.floating_ips()]
    assert find(nova) == [connected]


def test_the_owners_floating_ip_passes_to_its_next_machine(cloud, nova):
    first = nova.connect(started(nova), PUBLIC)
    remove(nova, first)
    assert nova.connect(started(nova), PUBLIC).public_ip == first.public_ip
    assert [each["port_id"] for each in cloud.floating_ips()] == [cloud.ports()[0]["id"]]


@pytest.mark.parametrize("ignores_filters", [False, True])
def test_release_removes_only_ours(cloud, nova, ignores_filters):
    cloud.ignores_filters = ignores_filters
    started(nova, replace(LAUNCH, owner="neighbour"))
    others = [
        cloud.add_floating_ip(port_id=cloud.ports()[0]["id"]),
        cloud.add_floating_ip(description=f"{OWNER_TAG}=owner-10"),
        cloud.add_floating_ip(description=f"{OWNER_TAG}=owner-1", project_id=OTHER_PROJECT),
    ]
    machine = nova.connect(started(nova), PUBLIC)
    assert machine.public_ip == cloud.floating_ips()[3]["floating_ip_address"]
    remove(nova, machine)
    for _ in range(2):
        nova.release(LAUNCH.owner)
        assert (cloud.floating_ips(), len(cloud.ports())) == (others, 1)


def test_a_floating_ip_that_somebody_attached_is_used_and_kept(cloud, nova):
    machine = started(nova)
    theirs = cloud.add_floating_ip(port_id=cloud.ports()[0]["id"])
    assert nova.connect(machine, PUBLIC).public_ip == theirs["floating_ip_address"]
    nova.release(LAUNCH.owner)
    assert cloud.floating_ips() == [theirs]


def test_no_floating_ip_when_declined_or_already_on_the_external_network(cloud, nova):
    cloud.networks = [external_network("public") | {"shared": True}]
    cloud.subnets = [subnet("outside", "public", "198.51.100.0/24")]
    machine = started(nova)
    assert nova.connect(machine, replace(LAUNCH, floating_network="public", assign_public_ip=False)).public_ip is None
    assert nova.connect(machine, PUBLIC).public_ip == machine.private_ip == "198.51.100.10"
    assert cloud.floating_ips() == []


def test_floating_ip_quota(cloud, nova):
    cloud.quota["floatingip"] = 0
    with pytest.raises(Refused, match=r"Quota exceeded for resources: \['floatingip'\]"):
        nova.connect(started(nova), PUBLIC)


@pytest.mark.parametrize("lacking", [*([alias] for alias in EXTENSIONS), EXTENSIONS], ids=[*EXTENSIONS, "all"])
def test_a_machines_life_without_an_optional_part_of_neutron(cloud, nova, lacking):
    cloud.extensions -= set(lacking)
    cloud.subnets.append(subnet("second", "private", "10.0.1.0/24"))
    launch = replace(LAUNCH, subnets=("second",))
    nova.check(launch)
    started(nova, replace(launch, owner="neighbour"))
    (theirs,) = cloud.ports()
    machine = nova.connect(started(nova, launch), launch)
    assert machine.private_ip.startswith("10.0.1.")
    remove(nova, machine)
    nova.release(launch.owner)
    assert cloud.ports() == [theirs]


@pytest.mark.parametrize(
    ("lacking", "launch", "said"),
    [
        ("router", PUBLIC, "extension router.*assign_public_ip: false"),
        ("standard-attr-description", PUBLIC, "extension standard-attr-description"),
        ("external-net", replace(PUBLIC, subnets=("private",)), "no external networks"),
        ("security-group", replace(LAUNCH, security_groups=("ssh",)), "no security groups"),
    ],
)
def test_what_neutron_lacks_is_refused_before_the_launch(cloud, nova, lacking, launch, said):
    cloud.extensions.remove(lacking)
    with pytest.raises(InvalidInput, match=said):
        nova.launch(launch)
    assert writes(cloud) == []


def test_a_provider_network_is_public_without_floating_ips(cloud, nova):
    cloud.extensions.remove("router")
    cloud.networks = [external_network("public") | {"shared": True}]
    cloud.subnets = [subnet("outside", "public", "198.51.100.0/24")]
    assert nova.connect(started(nova, PUBLIC), PUBLIC).public_ip == "198.51.100.10"


def test_a_refusal_of_neutron_names_the_rule(cloud, nova):
    cloud.refuse("GET .*/security-groups")
    with pytest.raises(Refused, match=r"Neutron's GET /security-groups .* rule get_security_group:"):
        nova.check(replace(LAUNCH, security_groups=("ssh",)))


def test_a_server_is_known_by_its_id_and_gets_its_tags_back(cloud, nova):
    launch = replace(LAUNCH, store="store-1", tags={"old": "1", "kept": "2"})
    machine = started(nova, launch)
    nova.launch(replace(LAUNCH, owner="neighbour", store="store-2"))
    assert nova.of_store("store-1") == [machine]
    for key in (OWNER_TAG, STORE_TAG):
        del cloud.servers()[0]["metadata"][key]
    assert (find(nova), nova.of_store("store-1"), nova.get(machine.id).state) == ([], [], RUNNING)
    for _ in range(2):
        nova.retag(machine, {OWNER_TAG: launch.owner, STORE_TAG: "store-1", "old": None, "server": "a"})
    assert find(nova)[0].tags == replace(launch, tags={"kept": "2", "server": "a"}).all_tags


def test_only_nova_says_that_a_server_is_gone(cloud, nova):
    machine = started(nova)
    cloud.fail(f"GET .*/servers/{machine.id}", Reply("<h1>404 Not Found</h1>", 404), times=1)
    with pytest.raises(NotFound):
        nova.get(machine.id)
    nova.terminate(machine)
    assert (nova.get(machine.id).state, nova.get(machine.id)) == (ENDING, None)


def test_what_the_groups_let_in(cloud, nova):
    peers = Ingress(from_peers=True)
    rules = rule("udp", 22), rule("6", 20, 30), rule("tcp", remote_group="ssh")
    cloud.security_groups += [
        security_group("web", *rules),
        security_group("default", rule(), id="theirs", project_id=OTHER_PROJECT, shared=True),
    ]
    assert nova.ingress(LAUNCH) == [peers, Ingress(22, 22)]
    assert nova.ingress(replace(LAUNCH, security_groups=("web",))) == [Ingress(20, 30), Ingress()]
    assert nova.ingress(replace(LAUNCH, security_groups=("web", "ssh"))) == [Ingress(20, 30), peers, Ingress(22, 22)]
    cloud.close_ssh()
    assert nova.ingress(LAUNCH) == [peers]
    cloud.refuse("security-groups", times=1)
    assert nova.ingress(LAUNCH) is None
    cloud.networks[0]["port_security_enabled"] = False
    assert nova.ingress(LAUNCH) is None


@pytest.mark.parametrize(("lacking", "filters"), [("security-group", False), ("port-security", True)])
def test_whether_anything_filters_without_an_extension(cloud, nova, lacking, filters):
    cloud.extensions.remove(lacking)
    assert (nova.ingress(LAUNCH) is not None) == filters
