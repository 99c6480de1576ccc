"""Getting exactly one machine for a claim, and getting rid of it, wherever an earlier run stopped.

The claim's `launch` is what was last asked of the cloud, and `asked` when. `id` is there once the cloud has answered,
`listed` once it has shown the machine, and `ready` once that has run: from then on it may hold data, and is ended
only when a user says so. Tags find a machine until its id is known. After that only the id counts.
"""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..._base.errors import Conflict, FleetError, Refused, Unreachable
from ..._base.plain import plain
from ..._store.backends.contract import Content
from ..._store.decoding import decoded
from ..catalog.offerings import Offering
from ..clouds.contract import ENDING, FAILED, GONE, PENDING, Launch, Launcher, Machine, NoCapacity, OverQuota
from .claim import Claim, rest

# How long a cloud may take to list a machine that it has made.
UNLISTED_SECONDS = 300
_NO_MACHINE = dict.fromkeys(("launch", "offering", "asked", "id", "listed", "ready"))

# The seconds between the tries at an id that a cloud denies, by whether it is eventually consistent.
_PAUSES = {True: (1, 2, 4, 8), False: (1,)}

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Order:
    """At most `most` of the `attempts` are made. Either check may raise NoCapacity, to go on to the next."""

    attempts: Iterable[tuple[Launch, Offering]]
    most: int
    catalog: Sequence[Offering]
    check_launch: Callable[[Launch], None]
    check_machine: Callable[[Machine], None]


def launch_of(claim: Claim) -> Launch:
    body = claim.body["launch"]
    lists = {name: tuple(body[name]) for name in ("subnets", "security_groups")}
    return decoded(Launch, f"machine {claim.name}", body | lists)


def resume(claim: Claim, cloud: Launcher, warn: Warn) -> Machine | None:
    """The machine that an earlier run asked for, if there still is one."""
    if "launch" not in claim.body:
        return None
    try:
        if "id" not in claim.body and not _look(claim, cloud, warn) and _is_recent(claim.body):
            # The same request again: AWS answers it with the first one's machine, if it made one.
            claim.save(id=cloud.launch(launch_of(claim)))
    except NoCapacity:
        claim.save(**_NO_MACHINE)
        return None
    machine = _settled(claim, cloud, warn)
    if machine and machine.state not in (FAILED, ENDING, GONE):
        return machine
    if not claim.body.get("ready"):
        destroy(claim, cloud, warn)
        return None
    if machine and machine.state == FAILED:
        raise Refused(
            f"The machine {machine.id} of {claim.name} has failed: {machine.fault} "
            "Mend it in the cloud, or remove it with state: absent."
        )
    why = f" ({machine.fault})" if machine and machine.fault else ""
    warn(f"The machine {claim.body['id']} of {claim.name} is gone{why}, so a new one takes its place.")
    cloud.release(claim.body["owner"])
    # Under a new owner, nothing that bears the old one's tags can pass for a failed attempt and be ended.
    claim.save(**_NO_MACHINE, owner=uuid.uuid4().hex)
    return None


def read_machine(cloud: Launcher, machine_id: str) -> Machine | None:
    """None if the cloud goes on denying the id."""
    for seconds in _PAUSES[cloud.eventually_consistent]:
        if machine := cloud.get(machine_id):
            return machine
        rest(seconds)
    return cloud.get(machine_id)


def has_ended(body: Content, machine: Machine | None, cloud: Launcher) -> bool:
    """Given what `read` found of the record's machine."""
    return machine.state in (ENDING, GONE) if machine else not _may_lag(body, cloud)


def refuse_namesakes(claim: Claim, cloud: Launcher) -> None:
    """With the store lost or mistaken, a re-run would otherwise pay for everything twice."""
    if others := [each.id for each in cloud.namesakes(claim.name) if each.state not in (ENDING, GONE)]:
        raise Conflict(
            f"cloud_node has already made a machine called {claim.name} here ({', '.join(others)}), of which this "
            "store knows nothing. Use the store that made it, end it in the cloud, or set force to make another."
        )


def obtain(claim: Claim, cloud: Launcher, order: Order, warn: Warn) -> Machine:
    refusals: list[tuple[str, NoCapacity]] = []
    barred: set[str] = set()
    for launch, offering in order.attempts:
        if len(refusals) == order.most:
            break
        if offering.name in barred:
            continue
        try:
            order.check_launch(launch)
            machine = _attempt(claim, cloud, launch, offering, order.check_machine, warn)
        except NoCapacity as error:
            refusals.append((f"{launch.instance_type} in {launch.zone}: {error}", error))
            if isinstance(error, OverQuota):
                barred |= {offering.name, *(each.name for each in order.catalog if error.quota.bars(each, offering))}
            continue
        if refusals:
            head = f"{claim.name} is a {launch.instance_type} in {launch.zone}, after trying:"
            warn("\n- ".join([head, *(said for said, _ in refusals)]))
        return machine
    remedy = "Try later, or allow more through the requirements, zone, max_price and max_attempts."
    message = "\n- ".join([f"No machine for {claim.name} could be had. {remedy}", *(said for said, _ in refusals)])
    if all(isinstance(error, OverQuota) for _, error in refusals):
        raise OverQuota(message, instance_types=sorted(barred))
    raise NoCapacity(message)


def destroy(claim: Claim, cloud: Launcher, warn: Warn) -> None:
    while "launch" in claim.body:
        machine = _look(claim, cloud, warn)
        if machine and machine.state not in (ENDING, GONE):
            cloud.terminate(machine)
        elif not machine and "id" in claim.body:
            # Should the cloud's reads be wrong, the machine would go on costing with no record.
            cloud.terminate(Machine(claim.body["id"], "", PENDING))
        if machine.state == GONE if machine else not _may_lag(claim.body, cloud):
            break
        claim.pause("the machine to end" if machine else "the cloud to list the machine that it was asked for")
    cloud.release(claim.body["owner"])
    claim.save(**_NO_MACHINE, owner=uuid.uuid4().hex if claim.body.get("ready") else claim.body["owner"])


def _attempt(
    claim: Claim, cloud: Launcher, launch: Launch, offering: Offering, check: Callable[[Machine], None], warn: Warn
) -> Machine:
    claim.save(launch=plain(launch), offering=plain(offering), asked=time.time())
    try:
        machine_id = cloud.launch(launch)
    except Unreachable as error:
        raise Unreachable(f"{error} The machine may exist: run again, which finds it and makes no second.") from None
    except FleetError:
        claim.save(**_NO_MACHINE)
        raise
    claim.save(id=machine_id)
    machine = _settled(claim, cloud, warn)
    if machine and machine.state not in (FAILED, ENDING, GONE):
        try:
            check(machine)
        except NoCapacity:
            destroy(claim, cloud, warn)
            raise
        return machine
    destroy(claim, cloud, warn)
    if machine and machine.no_capacity:
        raise NoCapacity(machine.fault)
    fault = machine.fault if machine else "the cloud never listed it."
    raise Refused(f"The machine for {claim.name} did not start, and was removed: {fault}")


def _settled(claim: Claim, cloud: Launcher, warn: Warn) -> Machine | None:
    # An end may yet fail, so one that has been ready is not replaced before it is complete.
    passing = (PENDING, ENDING) if claim.body.get("ready") else (PENDING,)
    while True:
        machine = _look(claim, cloud, warn)
        if machine.state not in passing if machine else not _may_lag(claim.body, cloud):
            return machine
        claim.pause(f"the machine, which is {machine.state}" if machine else "the cloud to list the machine")


def _look(claim: Claim, cloud: Launcher, warn: Warn) -> Machine | None:
    body = claim.body
    tagged = cloud.find(claim.name, body["owner"])
    if "id" in body:
        ours = next((each for each in tagged if each.id == body["id"]), None) or read_machine(cloud, body["id"])
    else:
        ours = next((each for each in tagged if each.attempt == body["launch"]["attempt"]), None)
    if ours and not body.get("listed"):
        claim.save(id=ours.id, listed=True)
    for other in (each for each in tagged if each is not ours and each.state not in (ENDING, GONE)):
        if body.get("ready"):
            # A cloud's console copies the tags with a machine.
            warn(f"The machine {other.id} has the tags of {claim.name}, but is not that node. It is left alone.")
        else:
            cloud.terminate(other)
    return ours


def _may_lag(body: Content, cloud: Launcher) -> bool:
    """Whether a machine that the cloud does not show may be too new for that."""
    return _is_recent(body) and (cloud.eventually_consistent or not body.get("listed"))


def _is_recent(body: Content) -> bool:
    return bool(time.time() - body["asked"] < UNLISTED_SECONDS)
