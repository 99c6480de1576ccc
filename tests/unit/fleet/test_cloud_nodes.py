"""cloud_node, on the fakes of AWS and OpenStack."""

import base64
import subprocess
from contextlib import suppress
from itertools import count

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._providers.machines import claim

from tests.clouds.aws import HANG_UP
from tests.clouds.aws_data import UBUNTU
from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401
from tests.clouds.openstack_fixtures import cloud_fixture  # noqa: F401
from tests.fleet import result_of
from tests.unit.store.backends import Killed, interrupting

L4 = {"name": "n1", "provider": "east", "gpu_model": "L4"}
SMALL = {"name": "n1", "provider": "campus", "instance_type": "m1.small"}


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(claim, "_POLL_SECONDS", 0.01)


def add_profile(fleet, name, platform, fake, **options):
    fleet.fleet_store()
    fleet.fleet_secret(name=name, data=fake.secret())
    place = {"region": fake.REGION, "zones": list(fake.ZONES), "endpoints": fake.endpoints}
    fleet.provider_profile(name=name, platform=platform, credentials=name, discover=True, **place, **options)
    return fake


@pytest.fixture
def east(fleet, aws):
    aws.client().create_key_pair(KeyName="fleet")
    return add_profile(fleet, "east", "aws", aws, ssh_key="fleet", tags={"team": "vision", "cost": "shared"})


@pytest.fixture
def campus(fleet, cloud):
    options = {"ssh_key": "fleet", "subnets": ["private"], "floating_network": "public"}
    return add_profile(fleet, "campus", "openstack", cloud, accelerators={"t4": "T4"}, **options)


def test_the_cheapest_whole_l4_is_made_once_and_removed_once(fleet, east):
    dry = fleet.cloud_node(**L4, check_mode=True)
    assert dry["changed"] and dry["device"]["instance_type"] == "g6.xlarge" and east.instances() == []

    device = fleet.cloud_node(**L4, tags={"cost": "mine"}, cluster="inference")["device"]
    (machine,) = east.instances()
    assert (machine["type"], machine["zone"], machine["ssh_key"]) == ("g6.xlarge", "us-east-1a", "fleet")
    assert machine["image"] == UBUNTU["ubuntu-24.04", "amd64"]
    assert machine["tags"].items() >= {"team": "vision", "cost": "mine", "Name": "n1"}.items()
    assert east.calls("RunInstances")[-1].parameters["BlockDeviceMapping.1.Ebs.VolumeSize"] == "100"
    expected = {"instance_id": machine["id"], "cluster": "inference", "username": "ubuntu", "gpus": 1, "price": 0.8048}
    assert device.items() >= (expected | {key: machine[key] for key in ("private_ip", "public_ip", "zone")}).items()

    for again in (L4, {"name": "n1"}, {"name": "n1", "instance_type": "g6.xlarge"}):
        assert not fleet.cloud_node(**again)["changed"]
    assert fleet.cloud_node(name="n1", state="absent", check_mode=True)["changed"] and east.instances() == [machine]
    assert [fleet.cloud_node(name="n1", state="absent")["changed"] for _ in range(2)] == [True, False]
    assert east.instances() == [] and [kind for kind, name in fleet.records() if name == "n1"] == []


def test_an_arm_type_gets_an_arm_image_and_spot_goes_by_the_spot_price(fleet, east):
    fleet.cloud_node(name="n1", provider="east", min_gpus=1, architecture="arm64")
    fleet.cloud_node(**L4 | {"name": "n2"}, spot=True, cluster="another")
    arm, spot = east.instances()
    assert (arm["type"], arm["image"]) == ("g5g.xlarge", UBUNTU["ubuntu-24.04", "arm64"])
    assert (spot["type"], spot["zone"], spot["spot"]) == ("g6.xlarge", "us-east-1b", True)


def test_a_shortage_leads_to_the_next_zone_and_then_the_next_type(fleet, east):
    east.shortages = {("g6.xlarge", zone) for zone in east.ZONES} | {("g6.2xlarge", "us-east-1a")}
    assert "g6.xlarge in us-east-1b" in fleet.refusal("cloud_node", "no_capacity", **L4, max_price=0.9)
    fleet.refusal("cloud_node", "no_capacity", **L4, max_attempts=3)
    made = fleet.cloud_node(**L4)
    assert [(each["type"], each["zone"]) for each in east.instances()] == [("g6.2xlarge", "us-east-1b")]
    assert made["warnings"][0].count("\n- ") == 3


def test_what_cannot_work_is_refused_before_any_machine_is_made(fleet, east):
    fleet.device_node(name="own", provider="east", type="worker", private_ip="192.0.2.9", username="ops")
    for change, code, expected in [
        ({"gpu_model": None}, "invalid_input", "Say which machine"),
        ({"gpu_model": "H100"}, "not_found", "Its GPU models are: L4, T4, T4g"),
        ({"gpu_model": None, "instance_type": "g6.xlarg"}, "not_found", "Did you mean g6.xlarge?"),
        ({"max_price": 0.5}, "not_found", "g6.xlarge, costs 0.8048"),
        ({"zone": "us-east-1c"}, "invalid_input", "unknown or disabled"),
        ({"image": UBUNTU["ubuntu-24.04", "arm64"]}, "not_found", "for g6.xlarge, which is amd64"),
        ({"ssh_key": "nobodys"}, "not_found", "nobodys"),
        ({"jump": True}, "invalid_input", "cannot be the way in"),
        ({"name": "own"}, "conflict", "did not make"),
        ({"name": "own", "state": "absent"}, "refused", "will not remove it"),
    ]:
        assert expected in fleet.refusal("cloud_node", code, **L4 | change)
    assert east.instances() == []


def test_a_machine_is_guarded_while_it_exists(fleet, east):
    fleet.cloud_node(**L4)
    assert "never replaced unasked" in fleet.refusal("cloud_node", "conflict", name="n1", instance_type="m5.large")
    fleet.refusal("device_node", "in_use", name="n1", state="absent")
    fleet.refusal("provider_profile", "in_use", name="east", state="absent")
    fleet.refusal("provider_profile", "in_use", name="east", region="us-east-2", zones=["us-east-2a"])
    assert fleet.fleet_apply(definition=fleet.fleet_export(kind="profile")["documents"], prune=True)["deleted"] == []
    assert "Only a new one gets: root_disk" in fleet.cloud_node(name="n1", root_disk=200)["warnings"][0]
    assert len(east.instances()) == 1
    assert fleet.cloud_node(name="n1", state="absent", keep_machine=True)["device"] is None
    assert len(east.instances()) == 1


def test_a_copy_with_our_tags_is_not_ours(fleet, east):
    fleet.cloud_node(**L4)
    (ours,) = east.instances()
    tags = [{"ResourceType": "instance", "Tags": [{"Key": key, "Value": value} for key, value in ours["tags"].items()]}]
    east.client().run_instances(
        ImageId=ours["image"], InstanceType="m5.large", MinCount=1, MaxCount=1, TagSpecifications=tags
    )
    assert "left alone" in fleet.cloud_node(name="n1", state="absent")["warnings"][0]
    assert [each["type"] for each in east.instances()] == ["m5.large"]


def test_a_machine_that_is_gone_is_made_again(fleet, east):
    first = fleet.cloud_node(**L4, labels={"duty": "serving"})["device"]
    east.client().terminate_instances(InstanceIds=[first["instance_id"]])
    second = fleet.cloud_node(name="n1")
    assert "is gone" in second["warnings"][0] and second["device"]["labels"] == {"duty": "serving"}
    assert [each["id"] for each in east.instances()] == [second["device"]["instance_id"]] != [first["instance_id"]]


@pytest.mark.parametrize("state", ["present", "absent"])
def test_a_machine_whose_reply_was_lost_and_that_is_not_listed_yet_is_found(fleet, east, state):
    east.hide_new_instances(3)
    east.intercept("RunInstances", lambda call: east.serve(call) and None)
    with pytest.raises(FleetError, match="The machine may exist"):
        fleet.cloud_node(**L4)
    east.mend()
    assert fleet.device_node_info()["unfinished"] == ["n1"]
    fleet.cloud_node(**L4, state=state)
    assert len(east.instances(terminated=True)) == 1 and len(east.instances()) == (state == "present")
    assert fleet.device_node_info()["unfinished"] == []


def test_kill_9_between_the_launch_and_the_record_makes_no_second_machine(fleet, east):
    east.idempotent = False
    process = fleet.spawn("cloud_node", **L4)
    east.after_launch = lambda _: process.kill() or HANG_UP
    with process:
        assert process.wait() == -9
    east.after_launch = None
    assert fleet.device_node_info()["devices"] == []
    device = fleet.cloud_node(**L4, timeout=20)["device"]
    assert [each["id"] for each in east.instances(terminated=True)] == [device["instance_id"]]


def test_runs_at_once_for_one_name_make_one_machine(fleet, campus):
    results = [result_of(process) for process in [fleet.spawn("cloud_node", **SMALL) for _ in range(3)]]
    assert {result["device"]["instance_id"] for result in results} == {campus.servers()[0]["id"]}
    assert len(campus.calls("POST /compute/v2.1/servers")) == 1


@pytest.mark.parametrize("state", ["present", "absent"])
def test_a_run_that_stops_at_any_write_is_finished_by_the_next(fleet, campus, monkeypatch, state):
    # The stopped run's process lives on, so its hold has to run out.
    monkeypatch.setattr(claim, "_HELD_SECONDS", 0)
    for kill_at in count():
        if state == "absent":
            fleet.cloud_node(**SMALL)
        launches = len(campus.calls("POST /compute/v2.1/servers"))
        made = interrupting(monkeypatch, kill_at)
        with suppress(Killed):
            fleet.cloud_node(**SMALL, state=state)
        device = fleet.cloud_node(**SMALL, state=state)["device"]
        assert len(campus.calls("POST /compute/v2.1/servers")) - launches == (state == "present")
        assert [server["id"] for server in campus.servers()] == ([device["instance_id"]] if device else [])
        assert len(campus.floating_ips()) == len(campus.servers())
        fleet.cloud_node(name="n1", state="absent")
        if not made[0].interrupted:
            break
    assert kill_at > 5


def test_openstack_moves_on_from_no_valid_host_and_leaves_nothing_behind(fleet, campus):
    campus.shortages = {("g1.t4", "nova")}
    device = fleet.cloud_node(name="n1", provider="campus", gpu_model="T4")["device"]
    (server,), (address,) = campus.servers(), campus.floating_ips()
    assert (device["zone"], device["instance_id"], device["public_ip"]) == (
        "edge",
        server["id"],
        address["floating_ip_address"],
    )


def test_credentials_of_another_account_neither_replace_nor_forget_a_machine(fleet, campus, monkeypatch):
    fleet.cloud_node(**SMALL)
    adapter = "ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack.machines._Nova"
    monkeypatch.setattr(f"{adapter}.identity", lambda _: "another")
    for state in ("present", "absent"):
        assert "lead to another" in fleet.refusal("cloud_node", "conflict", **SMALL, state=state)


def test_the_first_node_of_a_cluster_founds_it_and_goes_last(fleet, campus):
    roles = [fleet.cloud_node(**SMALL | {"name": name}, cluster="lab")["device"]["k3s_role"] for name in ("n2", "n1")]
    assert roles == ["server", "agent"]
    assert "in use by n1" in fleet.refusal("cloud_node", "in_use", name="n2", state="absent")
    for name in ("n1", "n2"):
        fleet.cloud_node(name=name, state="absent")
    assert campus.servers() == []


def test_a_stored_key_needs_no_key_pair_in_the_cloud(fleet, campus):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", fleet.folder / "id"], check=True)
    fleet.fleet_secret(name="login", data={"privateKey": (fleet.folder / "id").read_text().strip()})
    fleet.provider_profile(name="campus", ssh_key="", private_key_secret="login")
    assert fleet.cloud_node(**SMALL)["device"]["private_key_secret"] == {"name": "login", "key": "privateKey"}
    user_data = base64.b64decode(campus.servers()[0]["request"]["user_data"]).decode()
    assert user_data == f'#cloud-config\nssh_authorized_keys: ["{(fleet.folder / "id.pub").read_text().strip()}"]\n'


def test_a_nodes_own_key_file_takes_the_place_of_the_profiles_secret(fleet, campus):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "a phrase", "-f", fleet.folder / "id"], check=True)
    fleet.fleet_secret(name="login", data={"privateKey": "never read"})
    fleet.provider_profile(name="campus", ssh_key="", private_key_secret="login")
    assert "names no file" in fleet.refusal("cloud_node", "invalid_input", **SMALL, private_key_file="/gone")
    device = fleet.cloud_node(**SMALL, private_key_file=str(fleet.folder / "id"))["device"]
    assert (device["private_key_file"], device["private_key_secret"]) == (str(fleet.folder / "id"), None)
    user_data = base64.b64decode(campus.servers()[0]["request"]["user_data"]).decode()
    assert (fleet.folder / "id.pub").read_text().split()[1] in user_data
    assert fleet.cloud_node(name="n1", private_key_secret="login")["device"]["private_key_file"] is None


@pytest.mark.parametrize(("provider", "node"), [("east", L4), ("campus", SMALL)])
def test_a_store_that_has_lost_a_node_does_not_buy_it_again(fleet, request, provider, node):
    request.getfixturevalue(provider)
    machine = fleet.cloud_node(**node)["device"]["instance_id"]
    fleet.cloud_node(name="n1", state="absent", keep_machine=True)
    assert machine in fleet.refusal("cloud_node", "conflict", **node)
    assert fleet.cloud_node(**node, force=True)["device"]["instance_id"] != machine


def test_a_machine_that_gets_no_address_is_said_to_run_and_can_do_without(fleet, campus):
    campus.quota["floatingip"] = 0
    with pytest.raises(FleetError, match=r"runs, but is not ready for use.*Quota"):
        fleet.cloud_node(**SMALL)
    assert fleet.cloud_node(**SMALL, assign_public_ip=False)["device"]["public_ip"] is None
    assert len(campus.servers()) == 1


def test_a_second_server_is_not_bought_and_the_loss_of_the_first_is_told(fleet, east):
    first = fleet.cloud_node(**L4)["device"]
    assert "has its server, n1" in fleet.refusal("cloud_node", "conflict", **L4 | {"name": "n2"}, type="gateway")
    east.client().terminate_instances(InstanceIds=[first["instance_id"]])
    assert "went with its server's machine" in fleet.cloud_node(name="n1")["warnings"][-1]
