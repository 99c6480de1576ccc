"""A Launch as the arguments of RunInstances. EC2 honours a repeated token only if they come out the same."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...._base.errors import InvalidInput, NotFound
from ...catalog.offerings import architecture
from ..contract import Ingress, Launch, NoCapacity
from .session import Service, filters

# Ubuntu's own 8 GiB leave K3s no room for images.
_LEAST_DISK_GIB = 20


def run_instances(ec2: Service, launch: Launch) -> dict[str, Any]:
    """Looks up the image, the subnet and the security groups, and changes nothing."""
    if launch.floating_network:
        raise InvalidInput("`floating_network` is for OpenStack. On AWS, use `assign_public_ip`.")
    with ec2.reading("DescribeImages"):
        disk = _root_disk(_image(ec2, launch), launch)
    with ec2.reading("DescribeSubnets"):
        subnet = _subnet(ec2, launch)
        interface = {"DeviceIndex": 0, "SubnetId": subnet["SubnetId"], "DeleteOnTermination": True}
    if launch.security_groups:
        with ec2.reading("DescribeSecurityGroups"):
            interface["Groups"] = _group_ids(ec2, launch.security_groups, subnet["VpcId"])
    if launch.assign_public_ip is not None:
        interface["AssociatePublicIpAddress"] = launch.assign_public_ip
    tags = {"Name": launch.name, **launch.all_tags}
    pairs = [{"Key": key, "Value": value} for key, value in sorted(tags.items())]
    request: dict[str, Any] = {
        "MinCount": 1,
        "MaxCount": 1,
        "InstanceType": launch.instance_type,
        "ImageId": launch.image,
        "Placement": {"AvailabilityZone": launch.zone},
        "NetworkInterfaces": [interface],
        "BlockDeviceMappings": [disk],
        "MetadataOptions": {"HttpEndpoint": "enabled", "HttpTokens": "required"},
        # Tagged in the same call, a machine is never there without being known as ours.
        "TagSpecifications": [{"ResourceType": kind, "Tags": pairs} for kind in ("instance", "volume")],
    }
    if launch.metadata_hop_limit:
        request["MetadataOptions"]["HttpPutResponseHopLimit"] = launch.metadata_hop_limit
    if launch.encrypted:
        disk["Ebs"] |= {"Encrypted": True, **({"KmsKeyId": launch.kms_key} if launch.kms_key else {})}
    if launch.ssh_key:
        request["KeyName"] = launch.ssh_key
    if profile := launch.instance_profile:
        request["IamInstanceProfile"] = {"Arn" if profile.startswith("arn:") else "Name": profile}
    if launch.user_data:
        request["UserData"] = launch.user_data  # botocore encodes it.
    if launch.spot:
        # A persistent request would replace the machine after we had removed it.
        once = {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"}
        request["InstanceMarketOptions"] = {"MarketType": "spot", "SpotOptions": once}
    return request


def ingress(ec2: Service, launch: Launch) -> list[Ingress]:
    with ec2.reading("DescribeSubnets"):
        vpc = _subnet(ec2, launch)["VpcId"]
    with ec2.reading("DescribeSecurityGroups"):
        ids = _group_ids(ec2, launch.security_groups or ("default",), vpc)
        groups = ec2.items("DescribeSecurityGroups", "SecurityGroups", GroupIds=ids)
        rules = [rule for group in groups for rule in group.get("IpPermissions", ())]
        return [_ingress(rule, ids) for rule in rules if rule["IpProtocol"] in ("-1", "tcp", "6")]


def _ingress(rule: Mapping[str, Any], own_groups: list[str]) -> Ingress:
    ranges = any(rule.get(key) for key in ("IpRanges", "Ipv6Ranges", "PrefixListIds"))
    from_peers = not ranges and all(each.get("GroupId") in own_groups for each in rule.get("UserIdGroupPairs", ()))
    if rule["IpProtocol"] == "-1":
        return Ingress(from_peers=from_peers)
    return Ingress(rule["FromPort"], rule["ToPort"], from_peers)


def _image(ec2: Service, launch: Launch) -> Mapping[str, Any]:
    images = ec2.items("DescribeImages", "Images", ImageIds=[launch.image])
    if not images or images[0]["State"] != "available":
        raise NotFound(f"AWS has no image {launch.image} ready to boot. Refresh the catalog, or name another image.")
    image: Mapping[str, Any] = images[0]
    if (built_for := architecture(image["Architecture"])) != launch.architecture:
        raise InvalidInput(
            f"The image {launch.image} is for {built_for}, but {launch.instance_type} is {launch.architecture}. "
            "Name another image or type."
        )
    return image


def _root_disk(image: Mapping[str, Any], launch: Launch) -> dict[str, Any]:
    # Under any other device name, EC2 would add a second disk and leave the root as small as it was.
    device = image.get("RootDeviceName")
    sizes = {
        each["DeviceName"]: each["Ebs"]["VolumeSize"] for each in image.get("BlockDeviceMappings", ()) if "Ebs" in each
    }
    if device not in sizes:
        raise InvalidInput(f"The image {launch.image} does not boot from EBS. Name one that does.")
    size = launch.root_disk_gib or max(sizes[device], _LEAST_DISK_GIB)
    if size < sizes[device]:
        raise InvalidInput(f"The image {launch.image} needs {sizes[device]} GiB, not {size}. Raise `root_disk`.")
    return {"DeviceName": device, "Ebs": {"VolumeSize": size, "VolumeType": "gp3", "DeleteOnTermination": True}}


def _subnet(ec2: Service, launch: Launch) -> Mapping[str, Any]:
    subnets: list[Mapping[str, Any]]
    if launch.subnets:
        subnets = ec2.items("DescribeSubnets", "Subnets", SubnetIds=sorted(set(launch.subnets)))
        subnets.sort(key=lambda each: launch.subnets.index(each["SubnetId"]))
    else:
        subnets = ec2.items("DescribeSubnets", "Subnets", Filters=filters({"default-for-az": "true"}))
        if not subnets:
            raise InvalidInput(f"The account has no default VPC with a subnet for {launch.zone}. Give `subnets`.")
    for each in subnets:
        if each["AvailabilityZone"] == launch.zone:
            return each
    places = ", ".join(f"{each['SubnetId']} is in {each['AvailabilityZone']}" for each in subnets)
    raise NoCapacity(f"No subnet is in {launch.zone} ({places}). Add one to `subnets`, or use another zone.")


def _group_ids(ec2: Service, groups: tuple[str, ...], vpc: str) -> list[str]:
    # No group's name may begin with sg-, and a name is unique only within its VPC.
    ids = {each for each in groups if each.startswith("sg-")}
    if ids:
        ec2.items("DescribeSecurityGroups", "SecurityGroups", GroupIds=sorted(ids))
    if names := sorted(set(groups) - ids):
        wanted = filters({"vpc-id": vpc, "group-name": names})
        listed = ec2.items("DescribeSecurityGroups", "SecurityGroups", Filters=wanted)
        found = {each["GroupName"]: each["GroupId"] for each in listed}
        if missing := [name for name in names if name not in found]:
            raise NotFound(f"The subnet's VPC {vpc} has no security group {', '.join(missing)}. Check the name.")
        ids |= {found[name] for name in names}
    return sorted(ids)
