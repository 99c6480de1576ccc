"""All that is known of one cluster, which is what the report is made from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..._base.errors import FleetError
from ..._capacity.ledger import Ledger
from ..._capacity.named_flavors import Price
from ..._clusters.views import ClusterView
from ..._hardware.mig.cards import Card
from ..._hardware.model import DiscoveredNode
from ..._kube.addons import State
from ..._mig.survey import Survey
from ..._node.host_status import HostStatus
from ..._providers.devices.model import Device
from ..._providers.views import ProfileView
from ..._registry.edit import RegistryView
from ..._registry.internet.records import InternetView
from ..._registry.models.records import ModelView
from ..._registry.pull_secrets import FoundSecrets
from ..._scaling.paid_machines import PaidMachine
from ..._telemetry.grants.comparison import Comparison
from ..._telemetry.grants.live import LiveGrants
from ..._telemetry.health.model import Health
from ..._telemetry.hours.usage import Usage
from ..._telemetry.model import Namespaces, Sample, Telemetry, Workloads
from ..site.failures import Failure
from ..site.state import Reading
from .asks import Asks

# What a table's row is cut from. It may have more fields than the table has columns, or fewer.
Source = Mapping[str, object]


@dataclass(frozen=True)
class Gap:
    """A part that the report lacks, and why."""

    part: str
    reason: str
    message: str


@dataclass(frozen=True)
class Live:
    """What was read from the cluster just now. A part that was not read is None.

    `failure` is of the whole cluster, and `login_failure` of the store's login where the inventory's has worked.
    """

    telemetry: Telemetry | None = None
    workloads: Workloads | None = None
    namespaces: Namespaces | None = None
    mig: Survey | None = None
    pull_secrets: FoundSecrets | None = None
    gaps: Sequence[Gap] = ()
    failure: FleetError | None = None
    nodes: Sequence[DiscoveredNode] | None = None
    comparison: Comparison | None = None
    grants: LiveGrants | None = None
    asks: Asks | None = None
    health: Health | None = None
    addons: Sequence[State] | None = None
    failing_pods: Sequence[Source] = ()
    backed_up: str | None = None
    login_failure: FleetError | None = None


@dataclass(frozen=True)
class Host:
    """One of an inventory's. It `is_behind` if it was not asked only since its gateway or server does not answer."""

    name: str
    node: str
    reading: Reading | None
    answer: HostStatus | Failure
    is_behind: bool = False


@dataclass(frozen=True)
class Providers:
    """Unless the report is of the `whole` fleet, it has only its clusters' sites."""

    profiles: Sequence[ProfileView] = ()
    devices: Sequence[Device] = ()
    whole: bool = True


@dataclass(frozen=True)
class Machines:
    """Unless it is of the `whole` fleet, it has only its clusters' machines, and those that no record claims.

    `gaps` names the clouds that could not be asked.
    """

    found: Sequence[PaidMachine] = ()
    gaps: Sequence[Gap] = ()
    whole: bool = True


@dataclass(frozen=True)
class Facts:
    """`nodes` are as last discovered, until they have been read. `archived` is the newest backup on the controller."""

    cluster: ClusterView
    internet: InternetView | None
    nodes: Sequence[DiscoveredNode] = ()
    ledger: Ledger = field(default_factory=Ledger)
    own_cards: Sequence[Card] = ()
    history: Sequence[Sample] = ()
    months: Sequence[Usage] = ()
    prices: Mapping[str, Price] = field(default_factory=dict)
    registry: RegistryView | None = None
    models: Sequence[ModelView] = ()
    is_onboarded: bool = False
    hosts: Sequence[Host] = ()
    archived: str | None = None
    live: Live = field(default_factory=Live)
