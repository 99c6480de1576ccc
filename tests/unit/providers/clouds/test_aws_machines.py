import base64
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import (
    Conflict,
    InvalidInput,
    NotFound,
    Refused,
    Unreachable,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.aws.machines import launcher
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.contract import (
    ATTEMPT_TAG,
    ENDING,
    GONE,
    OWNER_TAG,
    PENDING,
    RUNNING,
    STOPPED,
    Launch,
    Machine,
    NoCapacity,
    OverQuota,
)
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.clouds import aws_data
from tests.clouds.aws import HANG_UP
from tests.clouds.aws_fixtures import account, aws_fixture  # noqa: F401
from tests.clouds.server import Reply

A, B = aws_data.ZONES
ARM_IMAGE = aws_data.UBUNTU["ubuntu-24.04", "arm64"]
LAUNCH = Launch("gpu-1", "owner-1", "attempt-1", "g6.xlarge", A, "amd64", aws_data.UBUNTU["ubuntu-24.04", "amd64"])


@pytest.fixture
def cloud(aws):
    return launcher(account(aws))


def network(aws, *zones):
    """A new VPC, and a subnet in each zone."""
    ec2 = aws.client()
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnets = [
        ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.0.{number}.0/24", AvailabilityZone=zone)["Subnet"]["SubnetId"]
        for number, zone in enumerate(zones)
    ]
    return vpc, tuple(subnets)


def group(aws, vpc, name):
    return aws.client().create_security_group(VpcId=vpc, GroupName=name, Description=name)["GroupId"]


def described(aws, instance_id):
    return aws.client().describe_instances(InstanceIds=[instance_id])["Reservations"][0]["Instances"][0]


def test_a_machine_from_launch_to_removal(aws, cloud):
    cloud.check(LAUNCH)
    assert (aws.instances(), cloud.find("gpu-1", "owner-1")) == ([], [])
    made = cloud.launch(LAUNCH)
    (seen,) = aws.instances()
    assert (seen["id"], seen["type"], seen["zone"], seen["spot"]) == (made, "g6.xlarge", A, False)
    (machine,) = cloud.find("gpu-1", "owner-1")
    named = {"name": "gpu-1", "instance_type": "g6.xlarge", "zone": A, "tags": seen["tags"]}
    assert machine == cloud.get(made) == Machine(made, "attempt-1", RUNNING, seen["private_ip"], "203.0.113.1", **named)
    assert cloud.get("i-0123456789abcdef0") is None
    assert machine.private_ip.startswith("172.31.")
    assert cloud.connect(machine, LAUNCH) == machine

    for _ in range(2):
        cloud.terminate(machine)
        cloud.release("owner-1")
    cloud.terminate(replace(machine, id="i-0123456789abcdef0"))
    fault = "Client.UserInitiatedShutdown: User initiated shutdown"
    assert cloud.find("gpu-1", "owner-1") == [Machine(made, "attempt-1", GONE, fault=fault, **named)]
    assert (aws.instances(), aws.client().describe_volumes()["Volumes"]) == ([], [])


def test_every_option_reaches_the_machine(aws, cloud):
    group(aws, network(aws)[0], "nodes")
    vpc, subnets = network(aws, B, A, A)
    nodes, ssh = group(aws, vpc, "nodes"), group(aws, vpc, "ssh")
    aws.client().import_key_pair(KeyName="ops", PublicKeyMaterial=public_key())
    arn = aws.client("iam").create_instance_profile(InstanceProfileName="node")["InstanceProfile"]["Arn"]
    launch = replace(
        LAUNCH,
        image=aws_data.OTHER_IMAGES["xvda"],
        spot=True,
        subnets=subnets,
        security_groups=("nodes", ssh),
        ssh_key="ops",
        instance_profile="node",
        tags={"team": "vision", OWNER_TAG: "somebody else"},
        root_disk_gib=100,
        assign_public_ip=True,
        user_data="#cloud-config\n# é\n",
    )
    instance = described(aws, cloud.launch(launch))
    assert (instance["SubnetId"], instance["KeyName"], instance["InstanceLifecycle"]) == (subnets[1], "ops", "spot")
    assert {each["GroupId"] for each in instance["NetworkInterfaces"][0]["Groups"]} == {nodes, ssh}
    assert (instance["IamInstanceProfile"]["Arn"], instance["MetadataOptions"]["HttpTokens"]) == (arn, "required")
    (volume,) = aws.client().describe_volumes()["Volumes"]
    assert (volume["Size"], volume["VolumeType"], volume["Attachments"][0]["Device"]) == (100, "gp3", "/dev/xvda")
    tags = {"Name": "gpu-1", "team": "vision", OWNER_TAG: "owner-1", ATTEMPT_TAG: "attempt-1"}
    for tagged in (instance, volume):
        assert {each["Key"]: each["Value"] for each in tagged["Tags"]} == tags
    sent = aws.calls("RunInstances")[0].parameters
    assert base64.b64decode(sent["UserData"]).decode() == launch.user_data
    assert (sent["InstanceMarketOptions.SpotOptions.SpotInstanceType"], sent["ClientToken"]) == (
        "one-time",
        "attempt-1",
    )

    second = cloud.launch(replace(launch, attempt="attempt-2", instance_profile=arn, assign_public_ip=False))
    assert described(aws, second)["IamInstanceProfile"]["Arn"] == arn
    assert [each.public_ip for each in cloud.find("gpu-1", "owner-1")] == ["203.0.113.1", None]


def public_key():
    key = ed25519.Ed25519PrivateKey.generate().public_key()
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)


def test_bad_options_are_named_by_check_and_launch_alike(aws, cloud):
    _, in_b = network(aws, B)
    for changes, kind, words in [
        ({"image": "ami-0123456789abcdef0"}, NotFound, "ami-0123456789abcdef0"),
        ({"image": aws_data.OTHER_IMAGES["pending"]}, NotFound, "ready to boot"),
        ({"image": "ubuntu"}, InvalidInput, "Malformed"),
        ({"image": ARM_IMAGE}, InvalidInput, "is for arm64, but g6.xlarge is amd64"),
        ({"image": ARM_IMAGE, "architecture": "arm64"}, InvalidInput, "does not match"),
        ({"root_disk_gib": 4}, InvalidInput, "needs 15 GiB, not 4"),
        ({"subnets": ("subnet-0123",)}, NotFound, "subnet-0123"),
        ({"subnets": in_b}, NoCapacity, f"No subnet is in {A} .{in_b[0]} is in {B}"),
        ({"security_groups": ("nodes",)}, NotFound, "no security group nodes"),
        ({"security_groups": ("sg-0123",)}, NotFound, "sg-0123"),
        ({"instance_type": "g6.huge"}, InvalidInput, "g6.huge"),
        ({"instance_type": "f2.6xlarge", "zone": B}, NoCapacity, "Unsupported"),
        ({"instance_profile": "nobody"}, InvalidInput, "Instance Profile"),
        ({"tags": {"size": 3}}, InvalidInput, "Invalid type"),
        ({"floating_network": "public"}, InvalidInput, "assign_public_ip"),
    ]:
        for step in (cloud.check, cloud.launch):
            with pytest.raises(kind, match=words):
                step(replace(LAUNCH, **changes))
    with pytest.raises(NotFound, match="InvalidKeyPair"):
        cloud.launch(replace(LAUNCH, ssh_key="nobody"))
    aws.intercept("DescribeSubnets", lambda _: Reply("<R><subnetSet/></R>"))
    with pytest.raises(InvalidInput, match="no default VPC"):
        cloud.launch(LAUNCH)
    assert aws.instances() == []


def test_a_shortage_is_not_retried(aws, cloud):
    aws.shortages.add(("g6.xlarge", A))
    with pytest.raises(NoCapacity, match="InsufficientInstanceCapacity"):
        cloud.launch(LAUNCH)
    assert len(aws.calls("RunInstances")) == 1
    cloud.launch(replace(LAUNCH, attempt="attempt-2", zone=B))
    assert [each["zone"] for each in aws.instances()] == [B]


def test_rights_and_quotas(aws, cloud):
    aws.refuse("RunInstances", times=1)
    with pytest.raises(Refused, match="ec2:RunInstances, with ec2:CreateTags"):
        cloud.check(LAUNCH)
    # A throttled try made nothing, so it leaves no doubt.
    aws.throttle("RunInstances", times=2)
    aws.fail("RunInstances", "VcpuLimitExceeded", message="Your limit is 0.")
    with pytest.raises(OverQuota, match=r"Your limit is 0\..*Service Quotas"):
        cloud.launch(LAUNCH)
    aws.refuse("TerminateInstances")
    with pytest.raises(Refused, match="ec2:TerminateInstances"):
        cloud.terminate(Machine("i-0123456789abcdef0", "attempt-1", RUNNING))


def test_the_same_launch_is_the_same_request_and_one_machine(aws, cloud):
    aws.after_launch = lambda _: HANG_UP
    made = cloud.launch(replace(LAUNCH, tags={"a": "1", "b": "2"}))
    assert launcher(account(aws)).launch(replace(LAUNCH, tags={"b": "2", "a": "1"})) == made
    first, retry, again = (call.parameters for call in aws.calls("RunInstances"))
    assert first == retry == again
    assert len(aws.instances()) == 1
    # It is the token that does this.
    aws.idempotent, aws.after_launch = False, None
    assert cloud.launch(LAUNCH) != made


def test_a_refusal_after_a_lost_reply_leaves_doubt(aws, cloud):
    def lose_the_reply(_):
        aws.refuse("RunInstances", times=1)
        return HANG_UP

    aws.after_launch = lose_the_reply
    with pytest.raises(Unreachable, match=r"may have made gpu-1.*UnauthorizedOperation"):
        cloud.launch(LAUNCH)
    assert len(aws.instances()) == 1

    aws.shortages.add(("g6.xlarge", A))
    aws.fail("RunInstances", "InternalError", 500, times=1)
    with pytest.raises(Unreachable, match="may have made"):
        cloud.launch(replace(LAUNCH, attempt="attempt-2"))
    with pytest.raises(NoCapacity):
        cloud.launch(replace(LAUNCH, attempt="attempt-3"))


def test_a_reply_that_cannot_be_read_is_never_taken_for_an_answer(aws, cloud):
    for action, step in [
        ("RunInstances", lambda: cloud.launch(LAUNCH)),
        ("DescribeInstances", lambda: cloud.find("gpu-1", "owner-1")),
        ("TerminateInstances", lambda: cloud.terminate(Machine("i-0123456789abcdef0", "attempt-1", RUNNING))),
        ("GetCallerIdentity", cloud.identity),
    ]:
        for body in ("<html/>", "<Response><instancesSet><it"):
            aws.intercept(action, lambda _, body=body: Reply(body), times=1)
            with pytest.raises(Unreachable, match=f"{action} in us-east-1 cannot be read"):
                step()


def test_a_token_that_was_used_with_other_arguments_leads_to_its_machine(aws, cloud):
    aws.hide_new_instances(calls=1)
    made = cloud.launch(LAUNCH)
    changed = replace(LAUNCH, root_disk_gib=50)
    with pytest.raises(Unreachable, match="does not list it"):
        cloud.launch(changed)
    aws.refuse("DescribeInstances", times=1)
    with pytest.raises(Unreachable, match="cannot be looked up"):
        cloud.launch(changed)
    assert cloud.launch(changed) == made
    assert len(aws.instances()) == 1
    aws.fail("RunInstances", "IdempotentInstanceTerminated")
    with pytest.raises(Conflict, match="has been terminated"):
        cloud.launch(replace(LAUNCH, attempt="long-ago"))


def test_find_lists_one_owners_machines_oldest_first(aws, cloud):
    states = [
        ("pending", "pending", PENDING, False),
        ("stopping", None, STOPPED, False),
        ("stopped", "Client.UserInitiatedShutdown", STOPPED, False),
        ("shutting-down", "Server.SpotInstanceTermination", ENDING, True),
        ("terminated", "Server.InsufficientInstanceCapacity", GONE, True),
        ("terminated", "Client.VolumeLimitExceeded", GONE, False),
    ]
    aws.next_addresses(private="192.0.2.7", public="198.51.100.7")
    for number, (state, reason, *_) in enumerate(states):
        aws.set_state(cloud.launch(replace(LAUNCH, attempt=str(number))), state, reason)
    cloud.launch(replace(LAUNCH, owner="owner-10", attempt="other"))
    found = cloud.find("gpu-1", "owner-1")
    assert [(each.attempt, each.state, each.no_capacity) for each in found] == [
        (str(number), *row[2:]) for number, row in enumerate(states)
    ]
    assert (found[0].private_ip, found[0].public_ip, found[0].fault) == ("192.0.2.7", "198.51.100.7", "")
    assert found[-1].fault.startswith("Client.VolumeLimitExceeded")
    assert cloud.find("gpu-1", "owner-*") == []
