"""A fake AWS: a front for moto that adds what it lacks, such as pages, refusals, prices and client tokens."""

import json
import re
import threading
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.clouds import aws_data
from tests.clouds.aws_moto import Moto, WayIn
from tests.clouds.server import FakeServer, Reply

ALWAYS = 10**9
HANG_UP = "hang up"
_PAGE = 5
# The element that holds the list, and the least and most that MaxResults may be.
_PAGED = {
    "DescribeImages": ("imagesSet", 5, 1000),
    "DescribeInstanceTypeOfferings": ("instanceTypeOfferingSet", 5, 1000),
    "DescribeInstanceTypes": ("instanceTypeSet", 5, 100),
    "DescribeInstances": ("reservationSet", 5, 1000),
    "DescribeSecurityGroups": ("securityGroupInfo", 5, 1000),
    "DescribeSpotPriceHistory": ("spotPriceHistorySet", 1, 1000),
    "DescribeSubnets": ("subnetSet", 5, 1000),
}
_SSH = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": "198.51.100.0/24"}]}
_PRICING_REGIONS = ("us-east-1", "eu-central-1", "ap-south-1", "cn-northwest-1")
_THROTTLED = {"ec2": ("RequestLimitExceeded", 503), "pricing": ("ThrottlingException", 400), "sts": ("Throttling", 400)}
_DENIED = {
    "ec2": ("UnauthorizedOperation", 403),
    "pricing": ("AccessDeniedException", 400),
    "sts": ("AccessDenied", 403),
}
_STRANGER = {
    "ec2": ("AuthFailure", 401),
    "pricing": ("UnrecognizedClientException", 400),
    "sts": ("InvalidClientTokenId", 403),
}


@dataclass
class Call:
    service: str
    region: str
    action: str
    parameters: dict

    def listed(self, prefix):
        return [value for name, value in self.parameters.items() if re.fullmatch(rf"{re.escape(prefix)}\.\d+", name)]

    def filter(self, name):
        for key, value in self.parameters.items():
            if key.startswith("Filter.") and key.endswith(".Name") and value == name:
                return self.listed(key.removesuffix("Name") + "Value")
        return None

    def error(self, code, status, message):
        if self.service == "pricing":
            return Reply({"__type": code, "Message": message}, status)
        error = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
        ec2 = f"<Response><Errors>{error}</Errors><RequestID>0</RequestID></Response>"
        return Reply(ec2 if self.service == "ec2" else f"<ErrorResponse>{error}</ErrorResponse>", status)


class FakeAws(WayIn, FakeServer):
    """Starts a moto of its own, or resets and uses the one given. A fault counts tries, so a retry is one more.

    `shortages` holds (type, zone) pairs. `after_launch(instance_id)` runs once a machine is made and before the reply
    is sent; if it returns HANG_UP, none is. With `idempotent` off, a repeated ClientToken makes another machine.
    `vcpu_limits` maps a regular expression for the start of a type's name to the quota of those types.
    As in an account that has been set up, the default group admits SSH until `close_ssh` is called.
    """

    def __init__(self, moto=None, types=aws_data.TYPES):
        super().__init__()
        self.moto = moto
        self.types = tuple(types)
        self.shortages = set()
        self.vcpu_limits = {}
        self._opens_ssh = True
        self.idempotent = True
        self.after_launch = None
        self._calls, self._faults, self._next_addresses = [], [], []
        self._tokens, self._addresses, self._states = {}, {}, {}
        self._hide_for, self._hidden = 0, Counter()
        self._lock = threading.RLock()
        self._stack = ExitStack()

    def __enter__(self):
        if self.moto:
            self.moto.reset()
        else:
            self.moto = self._stack.enter_context(Moto())
        return super().__enter__()

    def __exit__(self, *_):
        with self._stack:
            super().__exit__()

    def throttle(self, action, times=ALWAYS, after=0):
        self.intercept(action, lambda call: call.error(*_THROTTLED[call.service], "Rate exceeded"), times, after)

    def refuse(self, action, times=ALWAYS, after=0):
        message = "You are not authorized to perform this operation."
        self.intercept(action, lambda call: call.error(*_DENIED[call.service], message), times, after)

    def fail(self, action, code, status=400, message="It failed.", times=ALWAYS, after=0):
        self.intercept(action, lambda call: call.error(code, status, message), times, after)

    def cut_short(self, action, times=ALWAYS, after=0):
        self.intercept(
            action, lambda call: (reply := self.serve(call)) and replace(reply, cut_short=True), times, after
        )

    def intercept(self, action, reply_to, times=ALWAYS, after=0):
        """Let `after` more tries of the action pass, and answer the next `times` with `reply_to(call)`."""
        start = len(self.calls(action)) + after
        self._faults.append((action, range(start, start + times), reply_to))

    def mend(self):
        self._faults.clear()

    def hide_new_instances(self, calls):
        """Leave each instance made from now on out of that many replies to DescribeInstances."""
        self._hide_for = calls

    def hide(self, instance_id, calls):
        """Leave it out of that many replies to DescribeInstances. Asked for by id, it is denied."""
        self._hidden[instance_id] = calls

    def close_ssh(self):
        """Leave the default group as EC2 makes it: open to its own members alone."""
        with self._lock:
            self._set_up_default_group()
            self.client().revoke_security_group_ingress(GroupName="default", IpPermissions=[_SSH])

    def _set_up_default_group(self):
        if self._opens_ssh:
            self._opens_ssh = False
            (group,) = self.client().describe_security_groups(GroupNames=["default"])["SecurityGroups"][:1]
            peers = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": group["GroupId"]}]}
            rules = [_SSH] if group["IpPermissions"] else [_SSH, peers]
            self.client().authorize_security_group_ingress(GroupId=group["GroupId"], IpPermissions=rules)

    def next_addresses(self, private=None, public=None):
        """Queue the addresses of one instance to come. None leaves that address as it would be."""
        self._next_addresses.append((private, public))

    def set_state(self, instance_id, state, reason=None):
        """Show this state until the instance is terminated. A reason is a code, such as Server.InternalError."""
        self._states[instance_id] = (state, reason)

    def calls(self, action):
        return [call for call in self._calls if call.action == action]

    def client(self, service="ec2"):
        """A boto3 client that goes past the front."""
        return self.moto.client(service)

    def instances(self, terminated=False):
        """What exists, hidden or not, oldest first."""
        with self._lock:
            root = _parse(self.moto.ask({"Action": "DescribeInstances", "MaxResults": 1000})[1])
            self._dress(root)
        found = [
            {
                "id": each.findtext("instanceId"),
                "state": each.findtext("instanceState/name"),
                "type": each.findtext("instanceType"),
                "zone": each.findtext("placement/availabilityZone"),
                "image": each.findtext("imageId"),
                "spot": each.findtext("instanceLifecycle") == "spot",
                "subnet": each.findtext("subnetId"),
                "ssh_key": each.findtext("keyName"),
                "private_ip": each.findtext("privateIpAddress"),
                "public_ip": each.findtext("ipAddress"),
                "tags": {tag.findtext("key"): tag.findtext("value") for tag in each.iterfind("tagSet/item")},
            }
            for each in root.iterfind(".//instancesSet/item")
        ]
        return [each for each in found if terminated or each["state"] != "terminated"]

    def answer(self, request):
        signed = re.search(r"Credential=([^/]*)/\d+/([^/]+)/([^/]+)/", request.headers.get("Authorization", ""))
        if not signed:
            return Call("ec2", "", "", {}).error("MissingAuthenticationToken", 401, "The request is not signed.")
        key_id, region, service = signed.groups()
        if service == "pricing":
            call = Call(service, region, request.headers["X-Amz-Target"].partition(".")[2], json.loads(request.body))
        else:
            parameters = dict(parse_qsl(request.body.decode(), keep_blank_values=True))
            call = Call(service, region, parameters["Action"], parameters)
        with self._lock:
            number = len(self.calls(call.action))
            self._calls.append(call)
        if key_id != aws_data.KEY_ID or not _is_signed(request, call):
            return call.error(*_STRANGER[service], "AWS was not able to validate the provided access credentials")
        faults = [reply_to for action, tries, reply_to in self._faults if action == call.action and number in tries]
        return faults[0](call) if faults else self.serve(call)

    def serve(self, call):
        """The reply when no fault is set."""
        if call.action == "GetProducts":
            return _products(call)
        if call.action == "RunInstances":
            return self._run(call)
        if call.action in _PAGED:
            return self._page(call)
        if call.action == "TerminateInstances":
            return self._terminate(call)
        return self._forward(call)

    def _terminate(self, call):
        (instance_id,) = call.listed("InstanceId")
        with self._lock:
            self._states.pop(instance_id, None)
            # EC2 takes a second request calmly. moto fails on the interface that it has already deleted.
            if any((each["id"], each["state"]) == (instance_id, "terminated") for each in self.instances(True)):
                item = f"<instanceId>{instance_id}</instanceId><currentState><name>terminated</name></currentState>"
                return Reply(f"<Response><instancesSet><item>{item}</item></instancesSet></Response>")
            return self._forward(call)

    def _forward(self, call):
        whole = {name: value for name, value in call.parameters.items() if name not in ("MaxResults", "NextToken")}
        if call.action == "DescribeInstances" and not call.listed("InstanceId"):
            whole["MaxResults"] = 1000
        status, body = self.moto.ask(whole, call.service, call.region)
        return Reply(body, status)

    def _page(self, call):
        element, least, most = _PAGED[call.action]
        if not least <= int(call.parameters.get("MaxResults", least)) <= most:
            return call.error("InvalidMaxResults", 400, f"MaxResults must be from {least} to {most}.")
        if "MaxResults" in call.parameters and any(map(call.listed, ("ImageId", "InstanceId", "SubnetId", "GroupId"))):
            return call.error("InvalidParameterCombination", 400, "MaxResults cannot be used with ids.")
        with self._lock:
            if call.action == "DescribeSecurityGroups":
                self._set_up_default_group()
            reply = self._whole_list(call, element)
            if reply.status != 200:
                return reply
            root = _parse(reply.body)
            if call.action == "DescribeInstances":
                self._hide(root, counts="NextToken" not in call.parameters)
                self._dress(root)
                if (ids := call.listed("InstanceId")) and not len(root.find(element)):
                    return call.error("InvalidInstanceID.NotFound", 400, f"The instance ID '{ids[0]}' does not exist")
        items, start = root.find(element), int(call.parameters.get("NextToken", 0))
        # EC2 ends some lists with an empty token.
        _set(root, "nextToken", str(start + _PAGE) if len(items) > start + _PAGE else "")
        items[:] = items[start : start + _PAGE]
        return Reply(ElementTree.tostring(root))

    def _whole_list(self, call, element):
        if call.action == "DescribeInstanceTypes":
            return Reply(self.moto.describe_types(self.types))
        if call.action == "DescribeInstanceTypeOfferings":
            if call.parameters.get("LocationType") != "availability-zone":
                return call.error("InvalidParameterValue", 400, "The fake has offerings only by zone.")
            rows = [{"instanceType": name, "location": zone} for name, zone in self._offered(call.filter("location"))]
        elif call.action == "DescribeSpotPriceHistory":
            rows = list(_spot_history(self._offered(call.filter("availability-zone")), call))
        else:
            return self._forward(call)
        items = "".join(f"<item>{''.join(f'<{k}>{v}</{k}>' for k, v in row.items())}</item>" for row in rows)
        return Reply(f"<{call.action}Response><{element}>{items}</{element}></{call.action}Response>")

    def _offered(self, zones):
        pairs = [(name, zone) for zone in zones or self.ZONES for name in self.types]
        return [pair for pair in pairs if pair not in aws_data.NOT_OFFERED]

    def _run(self, call):
        token = call.parameters.get("ClientToken")
        with self._lock:
            if self.idempotent and token in self._tokens:
                parameters, reply = self._tokens[token]
                mismatch = call.error("IdempotentParameterMismatch", 400, "The token was used with other arguments.")
                return reply if parameters == call.parameters else mismatch
            reply = self._objection(call) or self._forward(call)
            if reply.status != 200:
                unknown = call.error("InvalidParameterValue", 400, "Invalid IAM Instance Profile name")
                return unknown if "NoSuchEntity" in str(reply.body) else reply
            root = _parse(reply.body)
            made = root.find("instancesSet/item")
            instance_id = made.findtext("instanceId")
            private, public = self._next_addresses.pop(0) if self._next_addresses else (None, None)
            # moto's public addresses belong to somebody.
            spare = f"203.0.113.{len(self._addresses) % 254 + 1}" if made.findtext("ipAddress") else None
            self._addresses[instance_id] = (private or made.findtext("privateIpAddress"), public or spare)
            self._hidden[instance_id] = self._hide_for
            self._dress(root)
            reply = Reply(ElementTree.tostring(root))
            if token:
                self._tokens[token] = (call.parameters, reply)
        return None if self.after_launch and self.after_launch(instance_id) == HANG_UP else reply

    def _objection(self, call):
        """What EC2 has against a launch and moto has not. Like EC2, a dry run does not look for capacity."""
        given = call.parameters.get
        name, zone = given("InstanceType"), given("Placement.AvailabilityZone")
        types = _parse(self.moto.describe_types(self.types)).iterfind("instanceTypeSet/item")
        described = next((each for each in types if each.findtext("instanceType") == name), None)
        if described is None:
            return call.error("InvalidParameterValue", 400, f"Invalid value '{name}' for InstanceType.")
        supported = [each.text for each in described.iterfind("processorInfo/supportedArchitectures/item")]
        if any(each["ami_id"] == given("ImageId") and each["architecture"] not in supported for each in aws_data.AMIS):
            return call.error("InvalidParameterValue", 400, f"The architecture of {name} does not match the AMI's.")
        if len(given("ClientToken", "")) > 64:
            return call.error("InvalidParameterValue", 400, "A client token has at most 64 characters.")
        if any(key.endswith(".Key") and value.startswith("aws:") for key, value in call.parameters.items()):
            return call.error("InvalidParameterValue", 400, "Tag keys starting with 'aws:' are reserved.")
        if (name, zone) in aws_data.NOT_OFFERED:
            return call.error("Unsupported", 400, f"The type {name} is not supported in {zone}.")
        if not 1 <= int(given("MetadataOptions.HttpPutResponseHopLimit", 1)) <= 64:
            return call.error("InvalidParameterValue", 400, "The hop limit must be from 1 to 64.")
        if given("BlockDeviceMapping.1.Ebs.KmsKeyId") and given("BlockDeviceMapping.1.Ebs.Encrypted") != "true":
            return call.error("InvalidParameterDependency", 400, "The parameter KmsKeyId requires Encrypted.")
        if given("DryRun") != "true" and (refusal := self._over_quota(call, name)):
            return refusal
        if (name, zone) in self.shortages and given("DryRun") != "true":
            return call.error("InsufficientInstanceCapacity", 500, f"There is not enough {name} capacity in {zone}.")
        return None

    def _over_quota(self, call, name):
        for family, limit in self.vcpu_limits.items():
            if not re.match(family, name):
                continue
            types = _parse(self.moto.describe_types(self.types)).iterfind("instanceTypeSet/item")
            vcpus = {each.findtext("instanceType"): int(each.findtext("vCpuInfo/defaultVCpus")) for each in types}
            if (
                vcpus[name] + sum(vcpus[each["type"]] for each in self.instances() if re.match(family, each["type"]))
                <= limit
            ):
                continue
            if call.parameters.get("InstanceMarketOptions.MarketType"):
                return call.error("MaxSpotInstanceCountExceeded", 400, "Max spot instance count exceeded")
            return call.error("VcpuLimitExceeded", 400, f"That is more than your current vCPU limit of {limit} allows.")
        return None

    def _hide(self, root, counts):
        reservations = root.find("reservationSet")
        reservations[:] = [each for each in reservations if not self._hidden[each.findtext(".//instanceId")]]
        if counts:
            self._hidden -= Counter(self._hidden.keys())

    def _dress(self, root):
        """Put in the addresses and states that the test chose."""
        for instance in root.iterfind(".//instancesSet/item"):
            instance_id = instance.findtext("instanceId")
            if instance_id in self._states:
                state, reason = self._states[instance_id]
                _set(instance.find("instanceState"), "name", state)
                _set(instance, "stateReason", "" if reason else None)
                if reason:
                    _set(instance.find("stateReason"), "code", reason)
                    _set(instance.find("stateReason"), "message", f"{reason}: set by the test")
            private, public = self._addresses.get(instance_id, (instance.findtext("privateIpAddress"), None))
            gone = instance.findtext("instanceState/name") == "terminated"
            _set(instance, "privateIpAddress", None if gone else private)
            _set(instance, "ipAddress", None if gone else public)
            for repeats_an_address in ("dnsName", "privateDnsName", "networkInterfaceSet"):
                _set(instance, repeats_an_address, None)


def _is_signed(request, call):
    names, signature = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", request.headers["Authorization"]).groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    again = AWSRequest("POST", f"http://{headers['host']}{request.path}", headers, request.body)
    again.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(aws_data.KEY_ID, aws_data.SECRET_KEY), call.service, call.region)
    return signature == signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)


def _products(call):
    given = call.parameters
    if call.region not in _PRICING_REGIONS:
        return None  # There is no such host.
    if given["ServiceCode"] != "AmazonEC2" or given.get("MaxResults", 1) > 100:
        return call.error("InvalidParameterException", 400, "Input parameters are invalid.")
    wanted = {each["Field"]: each["Value"] for each in given.get("Filters", ())}
    products = aws_data.products(wanted.get("regionCode", aws_data.REGION))
    found = [text for attributes, text in products if wanted.items() <= attributes.items()]
    start = int(given.get("NextToken", 0))
    more = {"NextToken": str(start + _PAGE)} if len(found) > start + _PAGE else {}
    return Reply({"FormatVersion": "aws_v1", "PriceList": found[start : start + _PAGE], **more})


def _spot_history(offered, call):
    """The price in force, an older one on either side of it by turns, and a newer one for Windows."""
    for number, (name, zone) in enumerate(offered):
        if price := aws_data.spot_price(name, zone):
            price *= aws_data.YUAN if call.region.startswith("cn-") else 1
            changes = [("Linux/UNIX", 2, price), ("Linux/UNIX", 1, price / 2), ("Windows", 3, price * 2)]
            for system, day, amount in changes[:: 1 if number % 2 else -1]:
                if system in (call.listed("ProductDescription") or [system]):
                    yield {
                        "instanceType": name,
                        "availabilityZone": zone,
                        "productDescription": system,
                        "spotPrice": f"{amount:.6f}",
                        "timestamp": f"2026-06-0{day}T00:00:00.000Z",
                    }


def _parse(xml):
    root = ElementTree.fromstring(xml)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def _set(parent, tag, text):
    """Replace the child, or with None remove it."""
    parent[:] = [each for each in parent if each.tag != tag]
    if text is not None:
        ElementTree.SubElement(parent, tag).text = text
