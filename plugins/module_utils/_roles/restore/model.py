"""What a restore knows of a host, and its plan. The role keeps the plan as a note, so that is plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from ..._node.facts.model import K3sFacts, NodeFacts, PortFilter
from ..._node.firewall.rules import Openings

Config = dict[str, Any]
# Once it is unfinished, the data is loaded and may have taken writes.
State = Literal["new", "unfinished", "done"]


class Record(TypedDict, total=False):
    """A server's note of its last restore, empty if it had none. `attempt` is when that began."""

    attempt: str
    backup: str
    founder: str
    stage: Literal["stopped", "emptied", "loaded", "done"]
    pending: list[str]


@dataclass(frozen=True, eq=False)
class Host:
    """`previous` is the release that an upgrade has kept."""

    name: str
    node_name: str
    node_ip: str | None
    # The variables that bear on it, less their prefix, and the inventory's `device` and `peers`.
    firewall: dict[str, Any]
    has_bundle: bool
    previous: str | None
    facts: NodeFacts
    record: Record

    @property
    def k3s(self) -> K3sFacts:
        return self.facts["k3s"]


class Part(TypedDict):
    """What one host does."""

    node_name: str
    config: Config
    data_dir: str
    stops: bool
    # Empty if it keeps its release.
    new_version: str
    # Of the binary to copy: none if an upgrade left it that one.
    architecture: str | None
    # Empty but for the server that loads the snapshot.
    snapshot_sha256: str
    # For a server that starts on the backup's SQLite file, and must then move it to etcd.
    etcd_config: Config | None
    firewall: Openings | None
    port_filter: PortFilter | None
    selinux: bool


class Plan(TypedDict):
    state: State
    record: Record
    founder: str
    version: str
    parts: dict[str, Part]
    forget_passwords: list[str]
    # The agents that have yet to come back, in this run or a later one.
    pending: list[str]
    left_out: list[str]
    to_onboard: list[str]
    # Of all the inventory's hosts. For the agents that were not reached, they are `guessed`.
    node_names: list[str]
    guessed: list[str]
