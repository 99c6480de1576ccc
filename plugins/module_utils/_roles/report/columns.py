"""The report's tables. Only the fields that are named here reach a file, so a new secret elsewhere cannot."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NotRequired, TypedDict, TypeVar, cast

from ..._mig.results import Span
from ..._telemetry.hours.usage import UsageRow as Hours


class Row(TypedDict):
    """`attention` has the kinds of finding that the row is a case of."""

    cluster: str
    attention: list[str]


class ClusterRow(Row):
    status: str
    message: str | None
    platform: str | None
    version: str | None
    kubernetes_version: str | None
    infrastructure: str | None
    apps_domain: str | None
    api_url: str | None
    home: bool | None
    nodes: int | None
    nodes_ready: int | None
    gpu_nodes: int | None
    managed_nodes: int
    gpu_cards: int | None
    gpu_nodes_with_unknown_cards: int | None
    schedulable_devices: int | None
    fpgas: int | None
    live: bool
    cards: int | None
    cards_allocated: float | None
    cards_allocation_unknown: float | None
    cards_idle: float | None
    cards_free: float | None
    cards_broken: int | None
    cards_measured: float | None
    slices: int | None
    slices_allocated: int | None
    gpus: int | None
    allocated: int | None
    allocation_unknown: int | None
    idle: int | None
    gpu_nodes_left_out: int | None
    gpu_nodes_not_measurable: int | None
    workloads: int | None
    namespaces: int | None
    utilization_percent: float | None
    vram_used_mib: float | None
    vram_total_mib: float | None
    power_watts: float | None
    last_discovered: str | None
    last_backup: str | None
    needs_backup: bool | None
    behind: str | None
    token_expires: str | None
    renew_token: bool | None
    allow_repartitioning: bool | None
    grantable: bool | None
    violations: int | None
    drift: list[str] | None
    caveats: list[str] | None
    internet_declared: str | None
    internet_measured: str | None
    internet_checked_at: str | None
    internet_saw: str | None
    internet_disagreement: str | None
    internet_not_started_at: str | None
    internet_not_started: str | None
    registry: str | None
    registry_tested_at: str | None
    pull_secrets_up_to_date: bool | None


class NodeRow(Row):
    node: str
    status: str
    role: str | None
    site: str | None
    server: bool | None
    not_ready: str | None
    under_pressure: str | None
    held: str | None
    hold_remedy: str | None
    left_cordoned: str | None
    failed_verify: str | None
    behind: str | None
    managed: bool
    lost: str | None
    gpu_node: bool | None
    gpu_model: str | None
    gpu_cards: int | None
    schedulable_devices: int | None
    gpu_cards_expected: int | None
    gpu_cards_present: int | None
    gpu_healthy: bool | None
    gpu_health_unknown: str | None
    total_devices: int | None
    offers: dict[str, int | None] | None
    free: dict[str, int | None] | None
    missing_devices: int | None
    offered_through: str | None
    gpu_memory_mib: int | None
    fpgas: int | None
    fpga_boards: list[str] | None
    fpgas_unadvertised: list[str] | None
    accelerators: dict[str, int] | None
    vcpus: int | None
    memory_mib: int | None
    allocatable_cpu_millis: int | None
    allocatable_memory_bytes: int | None
    pod_capacity: int | None
    driver: str | None
    pci_device_id: str | None
    compute_capability: str | None
    sharing: str | None
    dra: bool | None
    isolation_void: bool | None
    mig_state: str | None
    mig_strategy: str | None
    mig_config: str | None
    mig_slices: dict[str, int] | None
    partitioning: str | None
    drift: str | None
    plan_id: str | None
    plan_stale: bool | None
    paused_operands: list[str] | None
    unfinished: bool | None
    kubelet_version: str | None
    os_image: str | None
    kernel: str | None
    container_runtime: str | None
    architecture: str | None
    internal_ip: str | None
    instance_type: str | None
    zone: str | None
    node_group: str | None


class HostRow(Row):
    """Only status has these. `ready` is its Node's, and `unread` why it was not `asked`, unless another host is."""

    host: str
    asked: bool
    ready: bool | None
    unread: str | None
    has_k3s: bool | None
    k3s_fault: str | None
    k3s_remedy: str | None
    forwarding_off: bool | None
    rotating: bool | None
    disk_free_bytes: int | None
    disk_full: str | None
    disk_low: str | None
    certificate_days: int | None
    certificates: str | None
    certificates_urgent: bool | None
    certificates_remedy: str | None
    clock: str | None
    reboot_reasons: list[str] | None
    reboot_obstacle: str | None


class SiteRow(Row):
    site: str
    platform: str | None
    region: str | None
    gateways: list[str]
    devices: int | None
    nodes: int
    nodes_ready: int | None
    gpu_cards: int
    ready: bool | None
    reason: str


class ProviderRow(Row):
    provider: str
    platform: str
    region: str
    enabled: bool
    zones: list[str]
    devices: int
    images: int
    images_ready: bool | None
    instance_types: int
    instance_types_ready: bool | None
    discovered: str | None
    ready: bool
    reason: str


class GpuFaultRow(Row):
    node: str
    card: int | None
    address: str | None
    uuid: str | None
    cause: str
    action: str
    serious: bool
    message: str


class AddonRow(Row):
    addon: str
    kind: str
    namespace: str
    version: str | None
    change: str
    ready: bool | None
    problem: str | None
    remedy: str | None


class SystemPodRow(Row):
    namespace: str
    pod: str
    node: str | None
    problem: str


class MachineRow(Row):
    machine: str
    provider: str
    id: str | None
    instance_type: str
    zone: str
    spot: bool
    hourly_cost: float | None
    currency: str | None
    launched: str | None
    status: str | None
    code: str
    reason: str
    as_of: str | None


class CardRow(Row):
    node: str
    card: int
    gpu_model: str | None
    slots: int | None
    now: str | None
    planned: str | None
    placements_now: list[Span] | None
    placements_planned: list[Span] | None


class GpuRow(Row):
    node: str | None
    card: int | None
    instance: int | None
    product: str | None
    profile: str | None
    dcgm_profile: str | None
    flavor: str | None
    card_share: float
    use: str | None
    xid: int | None
    fault: str | None
    shared: bool
    utilization_percent: float | None
    vram_used_mib: int | None
    vram_total_mib: int | None
    power_watts: float | None
    temperature_celsius: int | None
    pods: list[str]
    uuid: str | None


class FlavorRow(Row):
    """In devices, on all nodes, in the pool or not. `idle` is a part of `held`, and the price is one device's."""

    flavor: str
    kind: str
    card_share: float | None
    devices: int | None
    held: int | None
    idle: float | None
    free: int | None
    most_free_on_a_node: int | None
    waiting: int | None
    hourly_price: float | None
    currency: str | None


class SampleRow(Row):
    time: str
    cards: float | None
    cards_allocated: float | None
    gpus: float | None
    allocated: float | None
    utilization_percent: float | None
    vram_used_mib: float | None
    power_watts: float | None
    partial: bool | None


class CapacityRow(Row):
    resource: str
    kind: str
    unit: str
    pool: float | None
    envelopes: float
    quotas: float
    free: float | None
    short: float | None


class GrantRow(Row):
    tenant: str
    project: str | None
    level: str
    resource: str
    unit: str
    amount: float
    used: float | None
    synced: bool | None
    enforced: bool | None
    drift: list[str] | None
    other_bindings: list[str] | None


class PoolUseRow(Row):
    """In devices. Each holder also has a row with no flavor, for its total in cards."""

    level: str
    tenant: str | None
    project: str | None
    flavor: str | None
    unit: str
    granted: float | None
    used: float | None
    idle: float | None
    free: float | None
    borrowed: float | None
    waiting: float | None


class ViolationRow(Row):
    project: str
    pod: str
    tenant: str | None
    node: str | None
    kind: str
    reason: str


class MonthRow(Row):
    month: str


class UsageRow(MonthRow, Hours):
    until: str
    uncovered_hours: float
    unwatched_hours: float


class WorkloadRow(Row):
    namespace: str
    pod: str
    owner: str | None
    node: str | None
    status: str
    reason: str | None
    message: str | None
    no_room: str | None
    requests: list[str]
    flavors: list[str]
    borrows: bool | None
    gpus: int | None
    utilization_percent: float | None
    vram_used_mib: float | None
    includes_others: bool | None
    idle: bool | None
    live_reason: str | None
    created: str | None


class NamespaceRow(Row):
    namespace: str
    system: bool
    tenant: str | None
    pods: int | None
    pods_quota: int | None
    cpu_requested_millis: int | None
    cpu_quota_millis: int | None
    cpu_live_millis: int | None
    memory_requested_bytes: int | None
    memory_quota_bytes: int | None
    memory_live_bytes: int | None
    storage_claimed_bytes: int | None
    storage_quota_bytes: int | None
    gpus_requested: int | None
    gpus_quota: int | None
    cards_requested: float | None
    gpu_utilization_percent: float | None
    vram_used_mib: float | None
    quotas: list[str]
    cards_held: float | None
    cards_waiting: float | None
    fullest_resource: str | None
    fullest_percent: float | None


class QuotaRow(Row):
    """`requested` is `held` and `waiting`, as a ResourceQuota counts. Borrowers have a quota of their own."""

    namespace: str
    tenant: str | None
    resource: str
    unit: str
    percent: float | None
    quota: float
    requested: float | None
    held: float | None
    waiting: float | None
    borrowed: float | None
    waiting_to_borrow: float | None


class PullSecretRow(Row):
    namespace: str
    state: str
    project: bool
    last_written: str | None
    live: bool


class ModelRow(Row):
    model: str
    revision: str | None
    size: int
    license: str | None
    where: str
    nodes: list[str] | None
    image: str
    imported_at: str


class GapRow(Row):
    part: str
    node: str | None
    reason: str
    message: str


class Tables(TypedDict):
    clusters: list[ClusterRow]
    sites: list[SiteRow]
    providers: list[ProviderRow]
    hosts: NotRequired[list[HostRow]]
    nodes: list[NodeRow]
    gpu_faults: list[GpuFaultRow]
    addons: list[AddonRow]
    system_pods: list[SystemPodRow]
    machines: list[MachineRow]
    cards: list[CardRow]
    gpus: list[GpuRow]
    flavors: list[FlavorRow]
    timeline: list[SampleRow]
    capacity: list[CapacityRow]
    grants: list[GrantRow]
    pool_use: list[PoolUseRow]
    violations: list[ViolationRow]
    usage: list[UsageRow]
    workloads: list[WorkloadRow]
    namespaces: list[NamespaceRow]
    quotas: list[QuotaRow]
    pull_secrets: list[PullSecretRow]
    models: list[ModelRow]
    gaps: list[GapRow]


AnyRow = TypeVar("AnyRow", bound=Row)


@dataclass(frozen=True)
class Table(Generic[AnyRow]):
    """`subject` has the columns that name a row in a finding."""

    name: str
    row: type[AnyRow]
    subject: tuple[str, ...] = ()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return (*(name for name in self.row.__annotations__ if name != "attention"), "attention")

    def rows(self, sources: Iterable[Mapping[str, object]], **own: str) -> list[AnyRow]:
        """Each source cut to the columns. One that it lacks is None."""
        cut = [{column: source.get(column) for column in self.columns} | own | {"attention": []} for source in sources]
        return cast("list[AnyRow]", cut)

    def of(self, tables: Tables) -> list[AnyRow]:
        return cast("list[AnyRow]", tables.get(self.name, []))


CLUSTERS = Table("clusters", ClusterRow)
NODES = Table("nodes", NodeRow, ("node",))
SITES = Table("sites", SiteRow, ("site",))
PROVIDERS = Table("providers", ProviderRow, ("provider",))
HOSTS = Table("hosts", HostRow, ("host",))
GPU_FAULTS = Table("gpu_faults", GpuFaultRow, ("node",))
ADDONS = Table("addons", AddonRow, ("addon",))
SYSTEM_PODS = Table("system_pods", SystemPodRow, ("namespace", "pod"))
MACHINES = Table("machines", MachineRow, ("machine",))
CARDS = Table("cards", CardRow)
GPUS = Table("gpus", GpuRow, ("node",))
FLAVORS = Table("flavors", FlavorRow)
TIMELINE = Table("timeline", SampleRow)
CAPACITY = Table("capacity", CapacityRow, ("resource",))
GRANTS = Table("grants", GrantRow, ("project",))
POOL_USE = Table("pool_use", PoolUseRow)
VIOLATIONS = Table("violations", ViolationRow, ("project", "pod"))
USAGE = Table("usage", UsageRow, ("month",))
WORKLOADS = Table("workloads", WorkloadRow, ("namespace", "pod"))
NAMESPACES = Table("namespaces", NamespaceRow)
QUOTAS = Table("quotas", QuotaRow, ("namespace",))
PULL_SECRETS = Table("pull_secrets", PullSecretRow, ("namespace",))
MODELS = Table("models", ModelRow, ("model",))
GAPS = Table("gaps", GapRow, ("node",))
TABLES: tuple[Table[Any], ...] = (
    CLUSTERS,
    SITES,
    PROVIDERS,
    NODES,
    GPU_FAULTS,
    ADDONS,
    SYSTEM_PODS,
    MACHINES,
    CARDS,
    GPUS,
    FLAVORS,
    TIMELINE,
    CAPACITY,
    GRANTS,
    POOL_USE,
    VIOLATIONS,
    USAGE,
    WORKLOADS,
    NAMESPACES,
    QUOTAS,
    PULL_SECRETS,
    MODELS,
    GAPS,
)
ATTENTION_COLUMNS = ("severity", "kind", "title", "count", "clusters", "examples", "remedy", "table")
CASE_COLUMNS = ("kind", "cluster", "subject", "detail", "rows")
