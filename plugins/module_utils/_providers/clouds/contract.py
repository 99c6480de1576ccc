"""What every cloud's adapter is given, and what it gives back.

An adapter raises only FleetErrors, which quote the cloud, name the call or right, and hold no secret.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..._base.errors import FleetError
from ..catalog.offerings import Accelerator, Image, Offering

UBUNTU_RELEASES = {"22.04": "jammy", "24.04": "noble", "26.04": "resolute"}
PENDING, RUNNING, STOPPED, FAILED, ENDING, GONE = "pending", "running", "stopped", "failed", "ending", "gone"
ON_DEMAND, SPOT = "on-demand", "spot"
# The tags, or metadata, by which a machine is known as ours.
OWNER_TAG, ATTEMPT_TAG, STORE_TAG = "accelfleet-owner", "accelfleet-attempt", "accelfleet-store"


class NoCapacity(FleetError):
    """The cloud made no machine, but might in another zone or of another type."""

    code = "no_capacity"


@dataclass(frozen=True)
class Quota:
    """A limit of the account's, in all zones, on the types whose names match the regular expression `types`.

    `counts` is the Offering's field that it adds up, vcpus or memory_mib, or None if it counts machines. `room` is
    the most of that which could still be had, if the cloud tells.
    """

    types: str = ".*"
    counts: str | None = None
    room: int | None = None

    def bars(self, offering: Offering, refused: Offering) -> bool:
        """Whether it would refuse `offering` too. A smaller machine may still fit."""
        if not re.fullmatch(self.types, offering.name):
            return False
        if not self.counts:
            return True
        size, too_much = (getattr(each, self.counts) or 0 for each in (offering, refused))
        return size >= too_much or (self.room is not None and size > self.room)


class OverQuota(NoCapacity):
    """An adapter gives `quota`. From cloud_node's flow, `instance_types` names the catalog's types that it bars."""

    code = FleetError.code

    def __init__(
        self, message: str, quota: Quota | None = None, instance_types: Collection[str] = (), **details: Any
    ) -> None:
        super().__init__(message, **details)
        self.quota = quota or Quota()
        self.instance_types = instance_types


@dataclass(frozen=True)
class Account:
    """Access to one region. Without `credentials`, a stored secret's keys, the SDK looks where it always does.

    `name` is AWS's named profile, Google's project, Azure's subscription, or the entry of clouds.yaml.
    `aliases` says what OpenStack's operator-chosen names stand for: one device, or None for no accelerator.
    """

    region: str
    zones: tuple[str, ...]
    name: str | None = None
    credentials: Mapping[str, str] | None = field(default=None, repr=False)
    endpoints: Mapping[str, str] = field(default_factory=dict)
    aliases: Mapping[str, Accelerator | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Discovery:
    """All types and images, or the adapter raises. Only a price list may fail: `unread` maps it to the failure."""

    offerings: tuple[Offering, ...]
    images: tuple[Image, ...]
    warnings: tuple[str, ...] = ()
    unread: Mapping[str, FleetError] = field(default_factory=dict)


@dataclass(frozen=True)
class Launch:
    """One attempt at a machine. `owner` is the same for all attempts at one node, and `attempt` differs.

    It is stored, and may be sent again by a later release. So a new field's default must leave the request as it was.
    """

    name: str
    owner: str
    attempt: str
    instance_type: str
    zone: str
    architecture: str
    image: str
    spot: bool = False
    subnets: tuple[str, ...] = ()
    security_groups: tuple[str, ...] = ()
    ssh_key: str | None = None
    instance_profile: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    root_disk_gib: int | None = None
    assign_public_ip: bool | None = None
    floating_network: str | None = None
    user_data: str | None = None
    store: str | None = None
    metadata_hop_limit: int | None = None
    encrypted: bool = False
    kms_key: str | None = None

    @property
    def all_tags(self) -> dict[str, str]:
        """The user's, and those by which the machine is known as ours."""
        of_store = {STORE_TAG: self.store} if self.store else {}
        return {**self.tags, OWNER_TAG: self.owner, ATTEMPT_TAG: self.attempt, **of_store}


@dataclass(frozen=True)
class Machine:
    """`fault` is the cloud's reason for one that failed or went, and `no_capacity` whether that was a shortage."""

    id: str
    attempt: str
    state: str
    private_ip: str | None = None
    public_ip: str | None = None
    fault: str = ""
    no_capacity: bool = False
    name: str = ""
    instance_type: str = ""
    zone: str = ""
    spot: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Ingress:
    """A rule that lets TCP in. `from_peers`: only from members of the machine's own security groups."""

    first_port: int = 0
    last_port: int = 65535
    from_peers: bool = False


class Launcher(Protocol):
    # Whether the cloud may for some minutes deny the id of a machine that it has just made.
    eventually_consistent: bool

    def identity(self) -> str:
        """The account or project that the credentials lead to."""

    def check(self, launch: Launch) -> None:
        """Raise what `launch` would, as far as that can be known without making anything."""

    def launch(self, launch: Launch) -> str:
        """Ask for the machine and return its id. After Unreachable it may exist; after any other error it does not."""

    def find(self, name: str, owner: str) -> list[Machine]:
        """Every machine with that owner's tag that the cloud still lists, the oldest first."""

    def get(self, machine_id: str) -> Machine | None:
        """That machine, whatever its tags and name. None only if the cloud answers that it has no such id."""

    def of_store(self, store_id: str) -> list[Machine]:
        """Every machine with that store's tag."""

    def retag(self, machine: Machine, tags: Mapping[str, str | None]) -> None:
        """Set these tags, remove those that are None, and leave the others. Safe to repeat."""

    def ingress(self, launch: Launch) -> list[Ingress] | None:
        """What the launch's security groups, or the default one, let in. None if nothing filters, or if not known."""

    def namesakes(self, name: str) -> list[Machine]:
        """Every machine of that name that has any owner's tag."""

    def connect(self, machine: Machine, launch: Launch) -> Machine:
        """Give a running machine what it cannot get at launch. Safe to repeat, also after being killed."""

    def terminate(self, machine: Machine) -> None:
        """Start to remove the machine. Safe to repeat."""

    def release(self, owner: str) -> None:
        """Remove whatever else was made for that owner, once its machines are gone. Safe to repeat."""
