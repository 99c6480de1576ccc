"""cloud_node ends no machine that lives, and pays for none that was not meant or cannot be used."""

import time

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._fleet import cloud_nodes
from ansible_collections.accelfleet.core.plugins.module_utils._manifests.store_source import StoreSource
from ansible_collections.accelfleet.core.plugins.module_utils._providers.machines import launch as machines
from ansible_collections.accelfleet.core.plugins.module_utils._providers.machines.logins import check_login
from ansible_collections.accelfleet.core.plugins.module_utils._providers.records import CATALOG, MACHINE

from tests.clouds.aws import ALWAYS
from tests.clouds.aws_data import ACCOUNT, UBUNTU
from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401
from tests.clouds.openstack_fixtures import cloud_fixture  # noqa: F401
from tests.unit.fleet.test_cloud_nodes import L4, SMALL, _no_pauses, campus, east  # noqa: F401
from tests.unit.providers.devices.sites import hosts_of

# ruff: noqa: F811
PLAIN = {"provider": "east", "instance_type": "m5.large"}


def is_gone(fleet, name):
    with fleet.opened() as store:
        return cloud_nodes.is_gone(store, name)


def chosen(fleet, **needs):
    return fleet.cloud_node(name="dry", provider="east", check_mode=True, **needs)["device"]["instance_type"]


def test_a_machine_that_has_lost_its_tags_or_is_not_listed_lives_on(fleet, east, monkeypatch):
    monkeypatch.setattr(machines, "UNLISTED_SECONDS", 0)
    fleet.cloud_node(**L4)
    (machine,) = east.instances()
    ours = [{"Key": key} for key in machine["tags"] if key.startswith("accelfleet-")]
    east.client().delete_tags(Resources=[machine["id"]], Tags=ours)
    assert not is_gone(fleet, "n1")
    assert fleet.cloud_node(**L4, check_mode=True)["changed"] and not east.calls("CreateTags")
    east.refuse("CreateTags", times=1)
    assert machine["id"] in fleet.cloud_node(**L4)["warnings"][0]
    assert fleet.cloud_node(**L4)["changed"] and east.instances() == [machine]

    east.hide(machine["id"], 4)
    assert not is_gone(fleet, "n1")
    east.hide(machine["id"], 4)
    again = fleet.cloud_node(**L4)
    assert (again["changed"], again["warnings"], east.instances(terminated=True)) == (False, [], [machine])


def test_a_machine_that_is_denied_for_long_is_not_ended_and_shows_as_unclaimed(fleet, east, monkeypatch):
    first = fleet.cloud_node(**L4)["device"]["instance_id"]
    east.hide(first, ALWAYS)
    assert not is_gone(fleet, "n1"), "it is too new for a denial to count"
    fleet.refusal("cloud_node", "timeout", **L4, timeout=0)
    monkeypatch.setattr(machines, "UNLISTED_SECONDS", 0)
    assert is_gone(fleet, "n1")
    east.after_launch = lambda _: east.hide(first, 0)
    second = fleet.cloud_node(**L4)["device"]["instance_id"]
    assert [each["id"] for each in east.instances()] == [first, second] and not east.calls("TerminateInstances")

    listed = fleet.device_node_info(ask_clouds=True)
    assert [
        (each["id"], each["cluster"], each["hourly_cost"]) for each in listed["machines"] + listed["unclaimed"]
    ] == [*((second, "east", 0.8048), (first, None, 0.8048))]
    assert "n1 (g6.xlarge), at 0.8048 USD an hour" in listed["warnings"][0]
    assert fleet.device_node_info()["unclaimed"] is None
    east.client().stop_instances(InstanceIds=[second])
    states = [fleet.device_node_info(ask_clouds=asked)["machines"][0]["state"] for asked in (True, False)]
    assert (listed["machines"][0]["state"], states) == ("running", ["stopped", None])
    east.refuse("DescribeInstances")
    assert "not known whether east has machines" in fleet.device_node_info(ask_clouds=True)["warnings"][0]


def test_on_openstack_lost_metadata_is_put_back_and_a_deleted_server_is_made_again(fleet, campus):
    first = fleet.cloud_node(**SMALL, tags={"duty": "a", "old": "b"})["device"]["instance_id"]
    del campus.servers()[0]["metadata"]["accelfleet-owner"]
    assert fleet.cloud_node(**SMALL, tags={"duty": "c"})["device"]["instance_id"] == first
    (server,) = campus.servers()
    assert server["metadata"]["duty"] == "c" and "old" not in server["metadata"]
    assert "accelfleet-owner" in server["metadata"]
    assert "no node of the cluster other" in fleet.refusal(
        "cloud_node", "conflict", name="n1", state="absent", cluster="other"
    )
    assert (
        "goes on until"
        in fleet.cloud_node(name="n1", state="absent", cluster="campus", keep_machine=True)["warnings"][0]
    )
    assert [each["id"] for each in fleet.device_node_info(ask_clouds=True)["unclaimed"]] == [first]


def test_pods_are_kept_from_the_machines_role_and_its_disk_is_encrypted(fleet, east):
    def sent(**options):
        fleet.cloud_node(**L4, **options, check_mode=True)
        disk, said = "BlockDeviceMapping.1.Ebs.", east.calls("RunInstances")[-1].parameters
        return [
            said.get(key) for key in ("MetadataOptions.HttpPutResponseHopLimit", f"{disk}Encrypted", f"{disk}KmsKeyId")
        ]

    assert sent() == ["1", "true", None]
    fleet.provider_profile(name="east", metadata_hop_limit=2)
    assert sent(kms_key="alias/disks") == ["2", "true", "alias/disks"]
    assert "from 1 to 64" in fleet.refusal("cloud_node", "invalid_input", **L4, metadata_hop_limit=0)


def test_a_launch_that_0_4_0_began_is_repeated_unchanged(fleet, east):
    image = UBUNTU["ubuntu-24.04", "amd64"]
    launch = {"name": "n1", "owner": "o", "attempt": "a", "instance_type": "t3.micro", "zone": "us-east-1a"}
    launch |= {"architecture": "amd64", "image": image, "spot": False, "subnets": [], "security_groups": [], "tags": {}}
    offering = {"name": "t3.micro", "zone": "us-east-1a", "vcpus": 2, "price": 0.0104}
    body = {"provider": "east", "cluster": "east", "owner": "o", "account": ACCOUNT, "usernames": {}}
    body |= {"wish": {"min_vcpus": 2}, "launch": launch, "offering": offering, "asked": time.time()}
    with fleet.opened() as store:
        store.write(MACHINE, "n1", None, body)
    fleet.cloud_node(name="n1")
    (call,), (machine,) = east.calls("RunInstances"), east.instances()
    tags = enumerate({"Name": "n1", "accelfleet-attempt": "a", "accelfleet-owner": "o"}.items(), 1)
    tags = {f"Tag.{n}.{part}": text for n, pair in tags for part, text in zip(("Key", "Value"), pair, strict=True)}
    assert call.parameters == {
        **{"Action": "RunInstances", "Version": "2016-11-15", "ClientToken": "a", "MinCount": "1", "MaxCount": "1"},
        **{"InstanceType": "t3.micro", "ImageId": image, "Placement.AvailabilityZone": "us-east-1a"},
        **{"MetadataOptions.HttpEndpoint": "enabled", "MetadataOptions.HttpTokens": "required"},
        **{"NetworkInterface.1.DeviceIndex": "0", "NetworkInterface.1.DeleteOnTermination": "true"},
        **{"NetworkInterface.1.SubnetId": machine["subnet"], "BlockDeviceMapping.1.DeviceName": "/dev/sda1"},
        **{"BlockDeviceMapping.1.Ebs.VolumeSize": "20", "BlockDeviceMapping.1.Ebs.VolumeType": "gp3"},
        "BlockDeviceMapping.1.Ebs.DeleteOnTermination": "true",
        **{"TagSpecification.1.ResourceType": "instance", "TagSpecification.2.ResourceType": "volume"},
        **{f"TagSpecification.{n}.{key}": text for n in (1, 2) for key, text in tags.items()},
    }
    with fleet.opened() as store:
        assert machine["tags"]["accelfleet-store"] == store.head().body["id"]
    assert fleet.device_node_info()["machines"][0]["hourly_cost"] == 0.1004


def test_requirements_choose_nothing_that_would_surprise(fleet, east):
    amd = {"name": "g4ad.xlarge", "vcpus": 4, "ram": "16Gi", "price": 0.379, "gpu": {"manufacturer": "AMD"}}
    huge = {"name": "u-18tb1.112xlarge", "vcpus": 448, "ram": "18Ti", "price": 163.8}
    fleet.provider_catalog(provider="east", instance_types=[amd, huge, {"name": "x9.large", "vcpus": 999}])
    assert (chosen(fleet, min_vcpus=2), chosen(fleet, min_gpus=1)) == ("m5.large", "g4dn.xlarge")
    assert chosen(fleet, min_vcpus=4) == "m5.metal"
    assert chosen(fleet, min_vcpus=2, architecture="arm64") == "m7g.large"
    for needs, expected in [
        ({"min_memory": "16Ti"}, "costs 163.8 an hour. Allow more than 10 with max_price"),
        ({"min_vcpus": 999}, "it has no price"),
        ({"gpu_model": "T4g"}, "it is arm64, not amd64. Allow it with architecture"),
        ({"min_gpus": 1, "max_price": 0.4}, "Allow it with gpu_manufacturer"),
        ({"min_vcpus": 1, "max_price": 0.06}, "t2.micro would do, but it is burstable"),
        ({"instance_type": "t3.micro", "max_price": 0.06}, "t3.micro, costs 0.1004 an hour"),
    ]:
        assert expected in fleet.refusal("cloud_node", "not_found", name="n1", provider="east", **needs)
    assert east.instances() == []

    fleet.cloud_node(name="arm", provider="east", instance_type="m7g.large", cluster="jetsons")
    assert chosen(fleet, min_gpus=1, cluster="jetsons") == "g5g.xlarge"


def test_a_catalog_that_was_stored_without_the_flag_knows_its_burstable_types(fleet, east):
    with fleet.opened() as store:
        record = store.get(CATALOG, "east")
        found = record.body["discovered"]
        assert {each["name"] for each in found["offerings"] if each.get("burstable")} == {"t2.micro", "t3.micro"}
        bare = [{key: value for key, value in each.items() if key != "burstable"} for each in found["offerings"]]
        store.write(CATALOG, "east", record, record.body | {"discovered": found | {"offerings": bare}})
    assert chosen(fleet, min_vcpus=1) == "m5.large"
    types = fleet.provider_catalog_info()["instance_types"]
    assert {each["name"]: each["surplus_price"] for each in types if each["burstable"]} == {
        **{"t2.micro": 0.045, "t3.micro": 0.09}
    }


def test_a_shortage_leads_to_nothing_much_dearer_unless_max_price_allows_it(fleet, east):
    fleet.provider_catalog(provider="east", instance_types=[{"name": "g4dn.xlarge", "price": 0.29}])
    east.shortages = {("m5.large", zone) for zone in east.ZONES}
    node = {"name": "n1", "provider": "east", "min_vcpus": 2}
    assert fleet.refusal("cloud_node", "no_capacity", **node).count("\n- m5.large") == len(east.calls("RunInstances"))
    assert fleet.cloud_node(**node, max_price=0.3)["device"]["instance_type"] == "g4dn.xlarge"


def test_a_vgpu_is_bought_only_with_an_image_that_is_named(fleet, east):
    assert [each["name"] for each in fleet.provider_catalog_info()["instance_types"] if each["vgpu"]][:1] == [
        "g6f.large"
    ]
    node = {"name": "n1", "provider": "east", "instance_type": "g6f.large"}
    assert "GRID driver" in fleet.refusal("cloud_node", "not_found", **node) and not east.calls("RunInstances")
    assert fleet.cloud_node(**node, image="ubuntu-24.04")["changed"]


def test_one_familys_quota_leads_to_another_family(fleet, east):
    east.vcpu_limits = {"g": 0}
    with pytest.raises(FleetError, match="VcpuLimitExceeded") as caught:
        fleet.cloud_node(**L4)
    assert (caught.value.code, len(east.calls("RunInstances"))) == ("refused", 1)
    assert caught.value.instance_types == [name for name in east.types if name.startswith("g")]
    made = fleet.cloud_node(name="n1", provider="east", min_vcpus=4, max_price=1, max_attempts=2)
    assert made["device"]["instance_type"] == "inf2.xlarge" and "VcpuLimitExceeded" in made["warnings"][0]


def test_a_machine_that_nobody_could_log_in_to_is_not_bought(fleet, east):
    fleet.cloud_node(name="gate", **PLAIN, type="gateway")
    east.close_ssh()
    fleet.cloud_node(name="behind", **PLAIN, check_mode=True)
    fleet.cloud_node(name="gate", state="absent")
    launches = len(east.calls("RunInstances"))
    assert "groups (default) admits TCP port 22" in fleet.refusal("cloud_node", "refused", **L4)
    group = east.client().create_security_group(GroupName="fleet", Description="-")["GroupId"]
    east.client().authorize_security_group_ingress(
        GroupId=group, IpProtocol="tcp", FromPort=2200, ToPort=2299, CidrIp="198.51.100.0/24"
    )
    fleet.provider_profile(name="east", security_groups=["fleet"])
    assert "(fleet) admits TCP port 22" in fleet.refusal("cloud_node", "refused", **L4)
    with fleet.opened() as store, pytest.raises(FleetError, match="admits TCP port 22"):
        check_login(store, "east")
    fleet.provider_profile(name="east", ssh_key="")
    assert "comes with no SSH key" in fleet.refusal("cloud_node", "refused", **L4, ssh_port=2222)
    fleet.fleet_secret(name="login", data={"other": "-"})
    fleet.refusal("cloud_node", "invalid_input", **L4, ssh_key="fleet", ssh_port=2222, private_key_secret="login")
    assert len(east.calls("RunInstances")) == launches
    assert fleet.cloud_node(**L4, ssh_key="fleet", ssh_port=2222)["changed"]


def test_on_openstack_a_group_must_admit_ssh_too(fleet, campus):
    campus.close_ssh()
    assert "admits TCP port 22" in fleet.refusal("cloud_node", "refused", **SMALL) and campus.servers() == []


def test_an_address_that_is_handed_out_again_goes_to_the_new_node(fleet, east):
    old = fleet.cloud_node(name="a", **PLAIN)["device"]
    east.client().terminate_instances(InstanceIds=[old["instance_id"]])
    east.next_addresses(old["private_ip"])
    new = fleet.cloud_node(name="b", **PLAIN)
    assert new["device"]["private_ip"] == old["private_ip"] and "machine of a is gone" in new["warnings"][0]
    assert [fleet.device_node_info(name="a")["devices"][0][key] for key in ("private_ip", "public_ip")] == ["", None]
    assert list(hosts_of(fleet.folder, {}, manifests=(), store=StoreSource())) == ["b"]

    fleet.device_node(name="own", provider="east", type="worker", private_ip="192.0.2.9", username="ops")
    east.next_addresses("192.0.2.9")
    again = fleet.cloud_node(name="a")
    assert "has the address 192.0.2.9 of own" in again["warnings"][1]
    assert [each["id"] for each in east.instances()] == [each["device"]["instance_id"] for each in (new, again)]


def test_a_stored_login_that_ends_is_named_at_each_use(fleet, east):
    fleet.fleet_secret(name="east", data={"SessionToken": "for-an-hour", "Expiration": "2031-01-01T10:00:00Z"})
    (warning,) = fleet.device_node_info(ask_clouds=True)["warnings"]
    assert "temporary token, which ends at '2031-01-01T10:00:00Z'" in warning and "for-an-hour" not in warning
