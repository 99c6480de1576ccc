"""All that is known of one cluster, which is what the report is made from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._base.errors import FleetError
from ..._capacity.ledger import Ledger
from ..._clusters.records import Node
from ..._hardware.mig.cards import Card
from ..._mig.survey import Survey
from ..._registry.pull_secrets import FoundSecrets

View = Mapping[str, Any]
Row = dict[str, Any]
Tables = dict[str, list[Row]]


@dataclass(frozen=True)
class Gap:
    """A part that the report lacks, and why."""

    part: str
    reason: str
    message: str


@dataclass(frozen=True)
class Live:
    """What was read from the cluster just now. A part that was not read is None. `failure` is of the whole cluster."""

    telemetry: View | None = None
    workloads: View | None = None
    namespaces: View | None = None
    mig: Survey | None = None
    pull_secrets: FoundSecrets | None = None
    gaps: Sequence[Gap] = ()
    failure: FleetError | None = None


@dataclass(frozen=True)
class Machines:
    """The cloud machines of the whole report. `gaps` names the clouds that could not be asked."""

    found: Sequence[View] = ()
    gaps: Sequence[Gap] = ()


@dataclass(frozen=True)
class Facts:
    cluster: View
    internet: View
    nodes: Sequence[Node] = ()
    ledger: Ledger = field(default_factory=Ledger)
    own_cards: Sequence[Card] = ()
    history: Sequence[View] = ()
    registry: View | None = None
    live: Live = field(default_factory=Live)
