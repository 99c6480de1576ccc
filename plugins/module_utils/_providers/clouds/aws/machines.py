"""Making, finding and removing EC2 instances."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from botocore import exceptions

from ...._base.errors import Conflict, FleetError, Unreachable
from ..contract import (
    ATTEMPT_TAG,
    ENDING,
    GONE,
    OWNER_TAG,
    PENDING,
    RUNNING,
    STOPPED,
    STORE_TAG,
    Account,
    Ingress,
    Launch,
    Launcher,
    Machine,
    OverQuota,
)
from . import errors
from . import request as aws_request
from .session import Session, filters

_STATES = {
    "pending": PENDING,
    "running": RUNNING,
    "stopping": STOPPED,
    "stopped": STOPPED,
    "shutting-down": ENDING,
    "terminated": GONE,
}
_ENDED_BY_SHORTAGE = errors.SHORTAGES | {"SpotInstanceShutdown", "SpotInstanceTermination"}
_NEVER_SENT = (exceptions.EndpointConnectionError, exceptions.ConnectTimeoutError, exceptions.ProxyConnectionError)


def launcher(account: Account) -> Launcher:
    return _Ec2(Session(account))


class _Ec2:
    eventually_consistent = True

    def __init__(self, session: Session) -> None:
        self._session = session
        self._ec2 = session.service("ec2")
        self._ec2.events.register_first("needs-retry.ec2.RunInstances", self._after_try)
        self._in_doubt = False

    def identity(self) -> str:
        sts = self._session.service("sts")
        with sts.reading("GetCallerIdentity"):
            return str(sts.call("GetCallerIdentity")["Account"])

    def check(self, launch: Launch) -> None:
        request = aws_request.run_instances(self._ec2, launch)
        try:
            self._ec2.call("RunInstances", DryRun=True, **request)
        except FleetError as error:
            if _code(error) != "DryRunOperation":
                raise

    def launch(self, launch: Launch) -> str:
        request = aws_request.run_instances(self._ec2, launch)
        self._in_doubt = False
        try:
            with self._ec2.reading("RunInstances"):
                reply = self._ec2.call("RunInstances", ClientToken=launch.attempt, **request)
                return str(reply["Instances"][0]["InstanceId"])
        except FleetError as error:
            if _code(error) in ("IdempotentParameterMismatch", "IdempotentInstanceTerminated"):
                return self._made_before(launch, _code(error))
            if self._in_doubt and not isinstance(error, Unreachable):
                raise Unreachable(f"A try whose reply was lost may have made {launch.name}. Then: {error}") from None
            if quota := errors.quota(_code(error), str(error), launch.instance_type):
                raise OverQuota(str(error), quota, **error.details) from None
            raise

    def find(self, name: str, owner: str) -> list[Machine]:
        # In a filter, these characters have a meaning of their own.
        literal = "".join(f"\\{each}" if each in "*?\\" else each for each in owner)
        return self._tagged(OWNER_TAG, literal, lambda tag: tag == owner)

    def get(self, machine_id: str) -> Machine | None:
        try:
            with self._ec2.reading("DescribeInstances"):
                reservations = self._ec2.items("DescribeInstances", "Reservations", InstanceIds=[machine_id])
                # For a while after it has dropped an instance, EC2 answers with an empty list.
                return next((_machine(each) for some in reservations for each in some["Instances"]), None)
        except FleetError as error:
            if _code(error) != "InvalidInstanceID.NotFound":
                raise
        return None

    def of_store(self, store_id: str) -> list[Machine]:
        return self._tagged(STORE_TAG, store_id, lambda _: True)

    def retag(self, machine: Machine, tags: Mapping[str, str | None]) -> None:
        if wanted := [{"Key": key, "Value": value} for key, value in tags.items() if value is not None]:
            self._ec2.call("CreateTags", Resources=[machine.id], Tags=wanted)
        if unwanted := [{"Key": key} for key, value in tags.items() if value is None]:
            self._ec2.call("DeleteTags", Resources=[machine.id], Tags=unwanted)

    def ingress(self, launch: Launch) -> list[Ingress] | None:
        try:
            return aws_request.ingress(self._ec2, launch)
        except FleetError as error:
            # A launch in the default group does not need the right to read it.
            if _code(error) != "UnauthorizedOperation":
                raise
        return None

    def namesakes(self, name: str) -> list[Machine]:
        return self._tagged("Name", name, bool)

    def _tagged(self, key: str, pattern: str, is_owner: Callable[[str], bool]) -> list[Machine]:
        with self._ec2.reading("DescribeInstances"):
            reservations = self._ec2.items(
                "DescribeInstances", "Reservations", Filters=filters({f"tag:{key}": pattern}), MaxResults=1000
            )
            ours = [each for some in reservations for each in some["Instances"] if is_owner(_tag(each, OWNER_TAG))]
            return [_machine(each) for each in sorted(ours, key=lambda each: each["LaunchTime"])]

    def connect(self, machine: Machine, launch: Launch) -> Machine:
        """An instance gets its addresses at launch."""
        return machine

    def terminate(self, machine: Machine) -> None:
        try:
            with self._ec2.reading("TerminateInstances"):
                self._ec2.call("TerminateInstances", InstanceIds=[machine.id])["TerminatingInstances"]
        except FleetError as error:
            if _code(error) != "InvalidInstanceID.NotFound":
                raise

    def release(self, owner: str) -> None:
        """The disk, the interface and the spot request end with the instance."""

    def _after_try(self, response: Any, caught_exception: Exception | None, **_: Any) -> bool | None:
        """botocore reports only the last try of a call. It asks here after each, and False stops its retries."""
        if response is None:
            self._in_doubt |= not isinstance(caught_exception, _NEVER_SENT)
            return None
        http, reply = response
        code = errors.bare(reply.get("Error", {}).get("Code") or "")
        self._in_doubt |= errors.may_have_acted(code, http.status_code)
        # A shortage comes as a 500, but another zone is a better bet than a wait.
        return False if code in errors.SHORTAGES else None

    def _made_before(self, launch: Launch, code: str) -> str:
        """EC2 knows the token, so this attempt has had its machine."""
        known = f"AWS has already made a machine for this attempt at {launch.name} ({code})"
        try:
            machines = self.find(launch.name, launch.owner)
        except FleetError as error:
            raise Unreachable(f"{known}, but it cannot be looked up: {error}") from None
        for machine in machines:
            if machine.attempt == launch.attempt:
                return machine.id
        if code == "IdempotentInstanceTerminated":
            raise Conflict(f"{known}, and it has been terminated. Remove the node and create it again.")
        raise Unreachable(f"{known}, but does not list it. Try again in a minute.")


def _code(error: FleetError) -> str:
    return str(error.details.get("cloud_code", ""))


def _tag(instance: Mapping[str, Any], key: str) -> str:
    return next((each.get("Value", "") for each in instance.get("Tags", ()) if each["Key"] == key), "")


def _machine(instance: Mapping[str, Any]) -> Machine:
    state = _STATES[instance["State"]["Name"]]
    # A machine that is well may carry a reason too: "pending", or why it last stopped.
    reason = {} if state in (PENDING, RUNNING) else instance.get("StateReason", {})
    return Machine(
        id=instance["InstanceId"],
        attempt=_tag(instance, ATTEMPT_TAG),
        state=state,
        private_ip=instance.get("PrivateIpAddress") or None,
        public_ip=instance.get("PublicIpAddress") or None,
        fault=reason.get("Message", ""),
        no_capacity=errors.bare(reason.get("Code", "")) in _ENDED_BY_SHORTAGE,
        name=_tag(instance, "Name"),
        instance_type=instance.get("InstanceType", ""),
        zone=instance.get("Placement", {}).get("AvailabilityZone", ""),
        spot=instance.get("InstanceLifecycle") == "spot",
        tags={each["Key"]: each.get("Value", "") for each in instance.get("Tags", ())},
    )
