"""What every cloud's adapter is given, and what it gives back.

An adapter raises only FleetErrors, which quote the cloud, name the call or right, and hold no secret.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from ..._base.errors import FleetError
from ..offerings import Accelerator, Image, Offering

UBUNTU_RELEASES = {"22.04": "jammy", "24.04": "noble", "26.04": "resolute"}
PENDING, RUNNING, STOPPED, FAILED, ENDING, GONE = "pending", "running", "stopped", "failed", "ending", "gone"
ON_DEMAND, SPOT = "on-demand", "spot"
# The tags, or metadata, by which a machine is known as ours.
OWNER_TAG, ATTEMPT_TAG = "accelfleet-owner", "accelfleet-attempt"


class NoCapacity(FleetError):
    """The cloud made no machine, but might in another zone or of another type."""

    code = "no_capacity"


@dataclass(frozen=True)
class Account:
    """The way into one region. Without `credentials`, a stored secret's keys, the SDK looks where it always does.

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
    """One attempt at a machine. `owner` is the same for all attempts at one node, and `attempt` differs."""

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


class Launcher(Protocol):
    def identity(self) -> str:
        """The account or project that the credentials lead to."""

    def check(self, launch: Launch) -> None:
        """Raise what `launch` would, as far as that can be known without making anything."""

    def launch(self, launch: Launch) -> str:
        """Ask for the machine and return its id. After Unreachable it may exist; after any other error it does not."""

    def find(self, name: str, owner: str) -> list[Machine]:
        """Every machine with that owner's tag that the cloud still lists, the oldest first."""

    def namesakes(self, name: str) -> list[Machine]:
        """Every machine of that name that has any owner's tag."""

    def connect(self, machine: Machine, launch: Launch) -> Machine:
        """Give a running machine what it cannot get at launch. Safe to repeat, also after being killed."""

    def terminate(self, machine: Machine) -> None:
        """Start to remove the machine. Safe to repeat."""

    def release(self, owner: str) -> None:
        """Remove whatever else was made for that owner, once its machines are gone. Safe to repeat."""
