"""The store's modules through ansible-playbook, with the real SDKs, on moto and the fakes."""

import re

import yaml

from tests.clouds.aws import FakeAws
from tests.clouds.aws_fixtures import shared_moto
from tests.clouds.azure import FakeAzure
from tests.clouds.gcp import FakeGcp
from tests.clouds.openstack import FakeOpenStack
from tests.fleet import MODULE_FILES, REPOSITORY, task
from tests.unit.manifests.documents import CAMPUS, MILL
from tests.unit.providers.devices.sites import KEY_BODY, write


def profile_task(name, platform, fake, **options):
    place = {"region": fake.REGION, "zones": list(fake.ZONES), "discover": True}
    return task("provider_profile", name, name=name, platform=platform, **place, **options)


def by_name(result):
    return {each["name"]: each for each in result["instance_types"]}


def test_files_next_to_the_playbook_go_into_the_store_and_no_secret_shows(fleet):
    write(fleet.folder / "site", [*CAMPUS, *MILL])
    key, value = "A" * 42 + "Q=", "correct-horse-battery"
    tasks = [
        task("fleet_store", "store"),
        task("fleet_apply", "dry", src="site") | {"check_mode": True},
        task("fleet_apply", "applied", src="site"),
        task("fleet_apply", "again", src="site"),
        task("fleet_secret", name="other", data={"password": "{{ lookup('env', 'VALUE') }}"}),
        task(
            "device_node",
            "edited",
            name="w1",
            zone="hall",
            ssh_port=22,
            private_key_secret={"name": "login", "key": "id"},
        ),
        task("provider_profile", "in_use", fails=True, name="mill", state="absent"),
        task("provider_profile", "misspelt", fails=True, name="mill", platfrom="aws"),
        task("fleet_export", "exported", kind="DeviceNode"),
        task("audit_info", "trail", since="{{ now(utc=true).date() }}"),
    ]
    defaults = {"group/accelfleet.core.fleet": {"store": "elsewhere.db"}}
    environment = {"ACCELFLEET_MASTER_KEY": key, "VALUE": value}

    results, output = fleet.play(tasks, "-vvv", "--diff", env=environment, module_defaults=defaults)

    assert results["store"]["store"]["location"] == str(fleet.folder / "elsewhere.db") and not fleet.key_file.exists()
    assert len(results["dry"]["created"]) == 6 and results["dry"]["created"] == results["applied"]["created"]
    assert not results["again"]["changed"]
    assert "-zone: yard" in output and "+zone: hall" in output
    assert [results[name]["code"] for name in ("in_use", "misspelt")] == ["in_use", "invalid_input"]
    assert (len(results["exported"]["documents"]), len(results["trail"]["events"])) == (2, 9)
    stored = (fleet.folder / "elsewhere.db").read_bytes().decode("latin-1")
    assert [text for text in (key, value, KEY_BODY[:30], "Traceback") if text in output + stored] == []


def test_motos_whole_list_comes_out_right_and_a_node_is_made_on_it(fleet):
    moto = shared_moto()
    moto.reset()
    moto.client().create_key_pair(KeyName="fleet")
    moto.client().authorize_security_group_ingress(
        GroupName="default", IpProtocol="tcp", FromPort=22, ToPort=22, CidrIp="198.51.100.0/24"
    )
    node = {
        "name": "n1",
        "provider": "east",
        "instance_type": "g6.xlarge",
        "assign_public_ip": False,
        "ssh_key": "fleet",
    }
    tasks = [
        profile_task("east", "aws", moto),
        task("provider_catalog_info", "found", zone="us-east-1a", query="[?accelerators]"),
        task("cloud_node", "made", **node),
        task("cloud_node", "again", **node),
        task("cloud_node", "removed", **node, state="absent"),
    ]

    results, _ = fleet.play(tasks, env=moto.environment())

    profile, found = results["east"]["profile"], by_name(results["found"])
    assert profile["ready"] and profile["instance_types"] > 1000
    # moto has no Pricing API.
    assert profile["unpriced"] == profile["instance_types"] and "No on-demand prices" in results["east"]["warnings"][0]
    assert [found["g6f.large"][key] for key in ("gpus", "gpu_model", "price")] == [0.125, "L4", None]
    (neuron,) = found["inf2.xlarge"]["accelerators"]
    assert (neuron["count"], neuron["resource"], found["inf2.xlarge"]["gpus"]) == (1, "aws.amazon.com/neuron", 0)
    assert (found["f2.6xlarge"]["fpgas"], found["f2.6xlarge"]["gpus"]) == (1, 0)
    assert [results[name]["changed"] for name in ("made", "again", "removed")] == [True, False, True]
    (reservation,) = moto.client().describe_instances()["Reservations"]
    assert [(each["InstanceId"], each["State"]["Name"]) for each in reservation["Instances"]] == [
        (results["made"]["device"]["instance_id"], "terminated")
    ]


def test_four_clouds_that_page_throttle_and_refuse_make_one_catalog(fleet):
    with FakeAws(shared_moto()) as aws, FakeGcp() as gcp, FakeAzure() as azure, FakeOpenStack() as openstack:
        aws.throttle("DescribeInstanceTypes", times=1, after=1)
        aws.refuse("DescribeAvailabilityZones", after=1)
        for fake in (gcp, azure):
            fake.throttle("types", times=1, after=1)
        openstack.throttle("GET .*/flavors/detail", times=1)
        write(fleet.folder, {"secrets.yaml": [
            {"kind": "Secret", "metadata": {"name": name}, "stringData": fake.secret()}
            for name, fake in (("aws", aws), ("gcp", gcp), ("azure", azure))
        ]})  # fmt: skip
        t4 = {"t4": {"manufacturer": "NVIDIA", "model": "T4", "memory": "16Gi"}}
        tasks = [
            task("fleet_store"),
            task("fleet_apply", src="secrets.yaml"),
            *(
                profile_task(name, name, fake, credentials=name, endpoints=fake.endpoints)
                for name, fake in (("aws", aws), ("gcp", gcp), ("azure", azure))
            ),
            profile_task("campus", "openstack", openstack, accelerators=t4),
            task("provider_catalog", "refused", fails=True, provider="aws", discover=True),
            task("provider_catalog_info", "l4", gpu_model="L4"),
            task("provider_catalog_info", "t4", gpu_model="T4"),
            task("cloud_node", "node", name="n1", provider="campus", gpu_model="T4", ssh_key="fleet", subnet="private"),
        ]

        results, output = fleet.play(tasks, "-vvv", env=openstack.environment() | azure.trust())

        assert [server["id"] for server in openstack.servers()] == [results["node"]["device"]["instance_id"]]
    assert [results[name]["profile"]["ready"] for name in ("aws", "gcp", "azure", "campus")] == [True] * 4
    assert results["refused"]["code"] == "refused" and "ec2:DescribeAvailabilityZones" in results["refused"]["msg"]
    assert [(name, each["price"]) for name, each in by_name(results["l4"]).items()][:2] == [
        *(("g2-standard-4", 0.708), ("g6.xlarge", 0.8048))
    ]
    t4s = by_name(results["t4"])
    assert {"g4dn.xlarge", "Standard_NC4as_T4_v3"} <= t4s.keys() and list(t4s)[-1] == "g1.t4"
    assert (
        re.fullmatch(r"\d{4}-\d\d-\d\d", t4s["g4dn.xlarge"]["price_date"]) and t4s["g4dn.xlarge"]["currency"] == "USD"
    )
    assert aws.secret()["aws_secret_access_key"] not in output and "PRIVATE KEY" not in output


FLEET = yaml.safe_load((REPOSITORY / "meta/runtime.yml").read_text())["action_groups"]["fleet"]


def test_the_action_group_holds_every_module_that_uses_the_store():
    assert sorted(name for name, path in MODULE_FILES.items() if "**STORE_OPTIONS" in path.read_text()) == FLEET
