"""Checks that hold for a real OpenStack. Here they hold the fake to it, and tests/soak runs them on the services.

They look at the cloud only through its API, and change it only by the methods that both have.
"""

import re
import time
from contextlib import contextmanager

import pytest
import requests
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._providers.machines import claim

from tests.clouds.openstack import APPLICATION_SECRET, PASSWORD, id_of
from tests.clouds.openstack_client import Client
from tests.clouds.openstack_fixtures import cloud_fixture, furnish  # noqa: F401
from tests.clouds.server import FakeServer, Reply
from tests.unit.providers.devices.sites import profile

SMALL = {"name": "n1", "provider": "campus", "instance_type": "m1.small"}
ABSENT = {"name": "n1", "state": "absent"}
SETTINGS = {"credentials": "campus", "ssh_key": "fleet", "subnets": ["private"]}
CARDS = {"t4": "T4", "a100": "A100", "u250": {"kind": "fpga", "model": "U250"}}
NOTHING = id_of("nothing")


@pytest.fixture
def openstack(cloud, monkeypatch):
    monkeypatch.setattr(claim, "_POLL_SECONDS", 0.001)
    return furnish(cloud)


@pytest.fixture
def api(openstack):
    """The project's member. Each test must leave the project as it found it."""
    client = Client(**openstack.secret())

    def held():
        return {each["id"] for kind in ("network/ports", "network/floatingips") for each in client.listed(kind)}

    before = held()
    yield client
    left = servers(client), held() - before
    for server in left[0]:
        client(f"DELETE compute/servers/{server['id']}")
    until(lambda: not servers(client))
    assert left == ([], set())


@pytest.fixture
def campus(fleet, openstack, api):
    fleet.fleet_store()
    fleet.fleet_secret(name="campus", data=openstack.secret())
    place = {"platform": "openstack", "region": "scinet", "zones": list(openstack.ZONES)}
    fleet.provider_profile(name="campus", discover=True, accelerators=CARDS, **place, **SETTINGS)
    return fleet


def servers(api):
    return api.listed("compute/servers/detail")


def until(ask):
    deadline = time.monotonic() + 300
    while not (answer := ask()):
        assert time.monotonic() < deadline
        time.sleep(claim._POLL_SECONDS)
    return answer


def failure(fleet, code, **options):
    with pytest.raises(FleetError) as caught:
        fleet.cloud_node(**options)
    assert caught.value.code == code, caught.value
    return str(caught.value)


@contextmanager
def limited(openstack, **limits):
    usual = {"cores": 100, "port": 500, "floatingip": 5}
    openstack.set_quota(**limits)
    try:
        yield
    finally:
        openstack.set_quota(**{name: usual[name] for name in limits})


def use_secret(fleet, name, data):
    fleet.fleet_secret(name=name, data=data)
    fleet.provider_profile(name="campus", credentials=name)


def test_the_catalog(campus):
    found = campus.provider_catalog_info(zone="edge")
    types = {each["name"]: each for each in found["instance_types"]}
    assert sorted(types) == [
        *("a1.medium", "c1.diskless", "f1.u250", "g0.stale", "g1.a100", "g1.t4", "g1.vgpu", "m1.large", "m1.small")
    ]
    assert {name: (each["gpus"], each["gpu_model"]) for name, each in types.items() if each["gpus"]} == {
        **{"g1.a100": (2, "A100"), "g1.t4": (1, "T4"), "g1.vgpu": (1, None)}
    }
    assert [each["model"] for each in types["f1.u250"]["accelerators"]] == ["U250"]
    assert (types["m1.large"]["vcpus"], types["a1.medium"]["architecture"]) == (4, "arm64")
    assert {(each["name_label"], each["architecture"], each["name"]) for each in found["images"]} == {
        ("ubuntu-22.04", None, id_of("ubuntu-22.04")),
        ("ubuntu-24.04", "amd64", id_of("Ubuntu 24.04")),
        ("ubuntu-24.04", "arm64", id_of("Ubuntu 24.04 ARM")),
    }
    again = campus.provider_catalog(provider="campus", discover=True)
    assert not again["changed"] and any(each.startswith("k80, which is in") for each in again["warnings"])


def test_applying_a_profile_discovers_its_catalog_or_says_why_not(fleet, openstack):
    def applied(*zones, **options):
        zones = [{"name": zone, "defaultZone": not index} for index, zone in enumerate(zones)]
        document = profile("campus", platform="openstack", region=openstack.REGION, zones=zones)
        document["metadata"]["annotations"] = {"accelfleet.io/credentials": "campus"}
        return [
            (each["outcome"], each["reason"]) for each in fleet.fleet_apply(definition=document, **options)["catalogs"]
        ]

    fleet.fleet_store()
    fleet.fleet_secret(name="campus", data=openstack.secret() | {"password": "mistyped"})
    ((outcome, reason),) = applied("nova")
    assert outcome == "failed" and "401: The request you have made requires authentication" in reason
    assert "mistyped" not in reason
    fleet.fleet_secret(name="campus", data=openstack.secret())
    assert applied("nova", check_mode=True)[0][0] == "would_discover"
    assert "no availability zone moon. Name the profile's zones from: default, edge, nova" in applied("moon")[0][1]
    assert [applied("nova", "edge") for _ in range(2)] == [[("discovered", "")], []]
    assert fleet.provider_profile_info()["profiles"][0]["offerings"] == 18


def test_a_machines_life(campus, openstack, api):
    node = SMALL | {"security_groups": ["ssh"], "floating_network": "public", "tags": {"team": "vision", "old": "é"}}
    assert campus.cloud_node(**node, check_mode=True)["changed"] and servers(api) == []
    device = campus.cloud_node(**node)["device"]
    (server,), (floating,) = servers(api), api.listed("network/floatingips")
    (port,) = (each for each in api.listed("network/ports") if each["device_id"] == server["id"])
    assert (server["id"], server["status"], server["key_name"]) == (device["instance_id"], "ACTIVE", "fleet")
    assert (server["flavor"]["original_name"], server["OS-EXT-AZ:availability_zone"]) == ("m1.small", "nova")
    assert server["metadata"].items() > node["tags"].items()
    assert (port["fixed_ips"][0]["ip_address"], port["id"]) == (device["private_ip"], floating["port_id"])
    assert port["security_groups"] == [api.id_of("security-groups", "ssh")]
    assert floating["floating_ip_address"] == device["public_ip"]
    assert not campus.cloud_node(**node)["changed"]

    path = f"compute/servers/{server['id']}"
    api(f"DELETE {path}/metadata/accelfleet-owner")
    assert campus.cloud_node(name="n1", tags={"team": "speech"})["changed"]
    kept = {key: value for key, value in server["metadata"].items() if key != "old"}
    assert servers(api)[0]["metadata"] == kept | {"team": "speech"}

    with openstack.cell_lost():
        for options in ({"name": "n1"}, ABSENT):
            assert "cannot reach the cell" in failure(campus, "unreachable", **options)
    api(f"POST {path}/action", {"os-stop": None})
    until(lambda: servers(api)[0]["status"] == "SHUTOFF")
    assert "is stopped" in campus.cloud_node(name="n1")["warnings"][0]
    assert [each["state"] for each in campus.device_node_info(ask_clouds=True)["machines"]] == ["stopped"]
    api(f"POST {path}/action", {"lock": None})
    assert "openstack server unlock" in failure(campus, "conflict", **ABSENT)
    api(f"POST {path}/action", {"unlock": None})

    assert campus.cloud_node(**ABSENT, check_mode=True)["changed"] and len(servers(api)) == 1
    assert [campus.cloud_node(**ABSENT)["changed"] for _ in range(2)] == [True, False]


def test_no_valid_host_leads_to_the_zone_that_has_the_gpu(campus, api):
    made = campus.cloud_node(name="n1", provider="campus", gpu_model="T4", root_disk=40)
    assert "g1.t4 in nova: No valid host was found." in made["warnings"][0]
    (server,) = servers(api)
    assert (server["id"], server["OS-EXT-AZ:availability_zone"]) == (made["device"]["instance_id"], "edge")
    said = failure(campus, "no_capacity", name="n2", provider="campus", gpu_model="A100")
    assert said.count("No valid host was found.") == 2
    campus.cloud_node(**ABSENT)


def test_an_application_credential_makes_a_machine_again_that_was_deleted(campus, openstack, api):
    credential = {"application_credential_id": openstack.application_id, "auth_url": openstack.secret()["auth_url"]}
    use_secret(campus, "expired", credential | {"application_credential_secret": "mistyped"})
    assert "answered 401" in failure(campus, "refused", **SMALL)
    use_secret(campus, "application", credential | {"application_credential_secret": APPLICATION_SECRET})
    first = campus.cloud_node(**SMALL, subnets=["second"], assign_public_ip=True)["device"]
    assert first["private_ip"].startswith("10.1.1.")
    api(f"DELETE compute/servers/{first['instance_id']}")
    again = campus.cloud_node(name="n1")
    assert "is gone" in again["warnings"][0]
    assert [each["id"] for each in servers(api)] == [again["device"]["instance_id"]] != [first["instance_id"]]
    campus.cloud_node(**ABSENT)


class _FatalProxy(FakeServer):
    """Passes requests on, and kills `process` once Nova has accepted a server."""

    def answer(self, request):
        with requests.Session() as session:
            session.trust_env = False
            url = f"http://{request.headers['Host']}{request.path}"
            sent = {"params": request.query, "data": request.body, "headers": dict(request.headers)}
            reply = session.request(request.method, url, allow_redirects=False, timeout=120, **sent)
        if (request.method, reply.status_code) == ("POST", 202):
            return self.process.kill()
        kept = ("Content-Type", "Location", "X-Subject-Token")
        return Reply(
            reply.content, reply.status_code, {key: reply.headers[key] for key in kept if key in reply.headers}
        )


def test_a_run_that_is_killed_before_it_learns_the_servers_id_makes_no_second(campus, api):
    with _FatalProxy() as proxy:
        proxy.process = campus.spawn("cloud_node", env={"http_proxy": proxy.url, "no_proxy": ""}, **SMALL)
        with proxy.process:
            assert proxy.process.wait() == -9, proxy.process.stdout.read()
    (server,) = servers(api)
    assert campus.device_node_info()["unfinished"] == ["n1"]
    assert campus.cloud_node(**SMALL)["device"]["instance_id"] == server["id"] and len(servers(api)) == 1
    campus.cloud_node(**ABSENT)


def test_quotas(campus, openstack):
    with limited(openstack, cores=3):
        large = SMALL | {"instance_type": "m1.large"}
        assert "needs 4 of Nova's quota for cores, and 0 of 3" in failure(campus, "refused", **large, check_mode=True)
        said = failure(campus, "refused", **large)
        assert said.count("Quota exceeded for cores: Requested 4, but already used 0 of 3") == 1
    with limited(openstack, port=0):
        for subnet in ("private", "second"):
            assert "Free some of the project's quota" in failure(campus, "refused", **SMALL, subnets=[subnet])


def test_a_machine_that_gets_no_floating_ip_says_why_and_can_do_without(campus, openstack, api):
    node = SMALL | {"subnets": ["island"], "assign_public_ip": True}
    assert re.search("runs, but is not ready.*by a router", failure(campus, "not_found", **node))
    with limited(openstack, floatingip=0):
        assert "Quota exceeded for resources: ['floatingip']" in failure(campus, "refused", **node)
    assert campus.cloud_node(**node | {"assign_public_ip": False})["device"]["public_ip"] is None
    assert len(servers(api)) == 1
    campus.cloud_node(**ABSENT)


def test_what_cannot_work_is_refused_even_in_check_mode(campus, openstack):
    for options, code, said in [
        ({"ssh_key": "nobodys"}, "not_found", "no key pair nobodys"),
        ({"security_groups": ["web"]}, "not_found", "It has: default, ssh"),
        ({"subnets": ["bare"]}, "invalid_input", "bare has no subnet"),
        ({"subnets": ["open"], "security_groups": ["ssh"]}, "invalid_input", "port security off"),
        ({"image": id_of("uploading")}, "invalid_input", "is queued"),
        ({"image": "ubuntu-26.04"}, "not_found", "ubuntu-26.04"),
        ({"image": id_of("wide")}, "invalid_input", "needs a disk of 30 GiB"),
    ]:
        assert said in failure(campus, code, **SMALL, **options, check_mode=True)
    with openstack.zone_closed("edge"):
        assert "zone edge is not available" in failure(campus, "no_capacity", **SMALL, zone="edge", check_mode=True)
    with openstack.without_cinder():
        said = failure(campus, "invalid_input", name="n1", provider="campus", gpu_model="T4", check_mode=True)
        assert "no Cinder. Set `root_disk` to 40." in said


def test_what_only_nova_can_refuse(campus, openstack):
    stale = SMALL | {"instance_type": "g0.stale", "zone": "nova"}
    assert "PCI alias k80 is not defined in Nova" in failure(campus, "no_capacity", **stale)
    assert "gives only floating IPs" in failure(campus, "refused", **SMALL, subnets=["public"])
    use_secret(campus, "reader", openstack.secret("watcher"))
    assert not campus.provider_catalog(provider="campus", discover=True)["changed"]
    said = failure(campus, "refused", **SMALL)
    assert "the policy rule os_compute_api:servers:create" in said and PASSWORD not in said


def server_with(api, **changes):
    networks = [{"uuid": api.id_of("networks", changes.pop("network", "private"))}]
    body = {"name": "raw", "flavorRef": "f-m1.small", "imageRef": id_of("Ubuntu 24.04"), "networks": networks}
    return api.reply("POST compute/servers", {"server": body | changes})


def test_novas_refusals(api):
    """The adapter sends none of these. If it began to, the fake must fail its tests."""
    for changes, status, said in [
        ({"flavour": "m1.small"}, 400, "Additional properties are not allowed"),
        ({"metadata": {"a/b": "c"}}, 400, "Invalid input for field/attribute metadata"),
        ({"metadata": {str(n): "" for n in range(129)}}, 403, "Maximum number of metadata items"),
        ({"key_name": "nobodys"}, 400, "Invalid key_name"),
        ({"availability_zone": "moon"}, 400, "availability zone is not available"),
        ({"flavorRef": "f-x1.theirs"}, 400, "could not be found"),
        ({"flavorRef": "f-m0.retired"}, 400, "could not be found"),
        ({"flavorRef": "f-c1.diskless"}, 403, "Only volume-backed servers"),
        ({"imageRef": id_of("uploading")}, 400, "is not active"),
        ({"imageRef": id_of("wide")}, 400, "smaller than the minimum size"),
        ({"security_groups": [{"name": NOTHING}]}, 400, NOTHING),
        ({"networks": [{"port": NOTHING}]}, 400, "could not be found"),
        ({"network": "bare"}, 400, "requires a subnet"),
    ]:
        reply = server_with(api, **changes)
        assert (reply.status_code, said in reply.text) == (status, True), (changes, reply.text)


def test_a_server_that_found_no_host_has_its_fault_only_when_asked_for_by_id(api):
    path = f"compute/servers/{server_with(api, flavorRef='f-g1.a100').json()['server']['id']}"
    assert until(lambda: api(f"GET {path}")["server"].get("fault"))["message"].startswith("No valid host was found. ")
    assert [(each["status"], "fault" in each) for each in servers(api)] == [("ERROR", False)]
    assert api.reply(f"POST {path}/metadata", {"metadata": {"a": "b"}}).status_code == 409
    api(f"DELETE {path}")
    until(lambda: re.search("Instance .* could not be found", api.reply(f"GET {path}").text))
