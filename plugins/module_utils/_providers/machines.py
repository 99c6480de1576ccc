"""Getting exactly one machine for a claim, and getting rid of it, wherever an earlier run stopped.

The claim's `launch` is what was last asked of the cloud, and `asked` when. `id` is there once the cloud has answered,
`listed` once it has shown the machine, and `ready` once that has run: from then on it may hold data, and is ended
only when a user says so.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable

from .._base.errors import Conflict, FleetError, Refused, Unreachable
from .._base.plain import plain
from .._store.decoding import decoded
from .clouds.contract import ENDING, FAILED, GONE, PENDING, Launch, Launcher, Machine, NoCapacity
from .machine_claim import Claim
from .offerings import Offering

# How long a cloud may take to list a machine that it has made.
UNLISTED_SECONDS = 300
_NO_MACHINE = dict.fromkeys(("launch", "offering", "asked", "id", "listed", "ready"))

Warn = Callable[[str], None]


def launch_of(claim: Claim) -> Launch:
    body = claim.body["launch"]
    lists = {name: tuple(body[name]) for name in ("subnets", "security_groups")}
    return decoded(Launch, f"machine {claim.name}", body | lists)


def resume(claim: Claim, cloud: Launcher, warn: Warn) -> Machine | None:
    """The machine that an earlier run asked for, if there still is one."""
    if "launch" not in claim.body:
        return None
    try:
        if "id" not in claim.body and not _look(claim, cloud, warn) and _is_recent(claim):
            # The same request again: AWS answers it with the first one's machine, if it made one.
            claim.save(id=cloud.launch(launch_of(claim)))
    except NoCapacity:
        claim.save(**_NO_MACHINE)
        return None
    machine = _settled(claim, cloud, warn)
    if machine and machine.state not in (FAILED, ENDING, GONE):
        return machine
    if claim.body.get("ready"):
        if machine and machine.state == FAILED:
            raise Refused(
                f"The machine {machine.id} of {claim.name} has failed: {machine.fault} "
                "Mend it in the cloud, or remove it with state: absent."
            )
        why = f" ({machine.fault})" if machine and machine.fault else ""
        warn(f"The machine {claim.body['id']} of {claim.name} is gone{why}, so a new one takes its place.")
    destroy(claim, cloud, warn)
    return None


def refuse_namesakes(claim: Claim, cloud: Launcher) -> None:
    """With the store lost or mistaken, a re-run would otherwise pay for everything twice."""
    if others := [each.id for each in cloud.namesakes(claim.name) if each.state not in (ENDING, GONE)]:
        raise Conflict(
            f"cloud_node has already made a machine called {claim.name} here ({', '.join(others)}), of which this "
            "store knows nothing. Use the store that made it, end it in the cloud, or set force to make another."
        )


def obtain(claim: Claim, cloud: Launcher, attempts: Iterable[tuple[Launch, Offering]], warn: Warn) -> Machine:
    shortages: list[str] = []
    for launch, offering in attempts:
        try:
            machine = _attempt(claim, cloud, launch, offering, warn)
        except NoCapacity as error:
            shortages.append(f"{launch.instance_type} in {launch.zone}: {error}")
            continue
        if shortages:
            warn("\n- ".join([f"{claim.name} is a {launch.instance_type} in {launch.zone}, after trying:", *shortages]))
        return machine
    remedy = "Try later, or allow more through the requirements, zone, max_price and max_attempts."
    raise NoCapacity("\n- ".join([f"No machine for {claim.name} could be had. {remedy}", *shortages]))


def destroy(claim: Claim, cloud: Launcher, warn: Warn) -> None:
    while "launch" in claim.body:
        machine = _look(claim, cloud, warn)
        if machine and machine.state not in (ENDING, GONE):
            cloud.terminate(machine)
        elif not machine and "id" in claim.body:
            # A list may lag, and leave out what it has shown before.
            cloud.terminate(Machine(claim.body["id"], "", PENDING))
        if machine.state == GONE if machine else claim.body.get("listed") or not _is_recent(claim):
            break
        claim.pause("the machine to end" if machine else "the cloud to list the machine that it was asked for")
    cloud.release(claim.body["owner"])
    claim.save(**_NO_MACHINE)


def _attempt(claim: Claim, cloud: Launcher, launch: Launch, offering: Offering, warn: Warn) -> Machine:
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
        return machine
    destroy(claim, cloud, warn)
    if machine and machine.no_capacity:
        raise NoCapacity(machine.fault)
    fault = machine.fault if machine else "the cloud never listed it."
    raise Refused(f"The machine for {claim.name} did not start, and was removed: {fault}")


def _settled(claim: Claim, cloud: Launcher, warn: Warn) -> Machine | None:
    while True:
        machine = _look(claim, cloud, warn)
        if machine.state != PENDING if machine else claim.body.get("ready") or not _is_recent(claim):
            return machine
        claim.pause("the machine to start")


def _look(claim: Claim, cloud: Launcher, warn: Warn) -> Machine | None:
    body = claim.body
    machines = cloud.find(claim.name, body["owner"])
    field, value = ("id", body["id"]) if "id" in body else ("attempt", body["launch"]["attempt"])
    ours = [each for each in machines if getattr(each, field) == value]
    if ours and not body.get("listed"):
        claim.save(id=ours[0].id, listed=True)
    for other in (each for each in machines if each not in ours[:1] and each.state not in (ENDING, GONE)):
        if body.get("ready"):
            # A cloud's console copies the tags with a machine.
            warn(f"The machine {other.id} has the tags of {claim.name}, but is not that node. It is left alone.")
        else:
            cloud.terminate(other)
    return ours[0] if ours else None


def _is_recent(claim: Claim) -> bool:
    return bool(time.time() - claim.body["asked"] < UNLISTED_SECONDS)
