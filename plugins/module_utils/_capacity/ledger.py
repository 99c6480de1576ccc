"""What is promised on one cluster, and the rule that keeps it within what exists."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._base.errors import ExceedsEnvelope, ExceedsPool, FleetError, TakesGrantedCapacity
from .._base.names import suggestion
from .._clusters.access.purposes import MEMBER_ROLES
from .amounts import BASIC, GPUS, STORAGE, Amounts, excess, group_of, in_words, least_gpus, name_of, total, value_of
from .pod_security import BASELINE, LEVELS


@dataclass(frozen=True)
class Quota:
    """`members` are the subjects of a RoleBinding. An earlier release's is not `enforced` until it is set again."""

    tenant: str
    amounts: Amounts = field(default_factory=dict)
    members: list[dict[str, str]] = field(default_factory=list)
    member_role: str = "edit"
    isolate: bool = False
    burst: Amounts = field(default_factory=dict)
    enforced: bool = False
    pod_security: str | None = None
    priority_classes: list[str] = field(default_factory=list)
    device_classes: Mapping[str, int] = field(default_factory=dict)
    borrow: int = 0
    default_gpus: list[str] = field(default_factory=list)

    @property
    def limits(self) -> Amounts:
        """What the namespace may ask for. Where it has no limit, a burst does not make one."""
        return total([self.amounts, {k: n for k, n in self.burst.items() if k in self.amounts or k not in BASIC}])

    def keeps_its_members_in(self, other: Quota) -> bool:
        """Whether each has at least the same role there."""
        is_as_high = MEMBER_ROLES.index(other.member_role) <= MEMBER_ROLES.index(self.member_role)
        return all(is_as_high and member in other.members for member in self.members)

    def is_within(self, other: Quota) -> bool:
        mine, theirs = (LEVELS.index(each.pod_security or BASELINE) for each in (self, other))
        return (
            not (excess(self.limits, other.limits) or excess(self.device_classes, other.device_classes))
            and all(key in self.limits for key in BASIC if key in other.limits)
            and self.keeps_its_members_in(other)
            and (self.isolate >= other.isolate and self.borrow <= other.borrow and mine >= theirs)
            and set(self.priority_classes) <= set(other.priority_classes)
        )


@dataclass(frozen=True)
class Plan:
    """A MIG plan for one node. All `size` plans of one request share an `id`."""

    id: str
    size: int
    # A digest of the state that it was made against.
    basis: str
    product: str
    cards: list[str]
    # What the node will offer.
    gpus: Amounts
    # A digest of the demand that it serves, if any, and how far from the best it may be.
    demand: str | None = None
    gap: str | None = None
    # The shortfall that the reason was given for.
    override_reason: str | None = None
    accepted: Amounts = field(default_factory=dict)
    applying: bool = False
    # Whether an apply has failed, and left the node without its previous layout.
    unrestored: bool = False


@dataclass(frozen=True)
class Ledger:
    """`pool` has what each node offered when it was put in. `unsynced` names projects whose namespace may lag.

    `bursts` are what tenants may ask for beyond their envelopes. They are no promise, so `granted` leaves them out.
    `buyable` is the most of each resource that the `autoscale` policy can buy.
    """

    pool: Mapping[str, Amounts] = field(default_factory=dict)
    storage: int | None = None
    envelopes: Mapping[str, Amounts] = field(default_factory=dict)
    quotas: Mapping[str, Quota] = field(default_factory=dict)
    unsynced: list[str] = field(default_factory=list)
    plans: Mapping[str, Plan] = field(default_factory=dict)
    bursts: Mapping[str, Amounts] = field(default_factory=dict)
    autoscale: Mapping[str, Any] = field(default_factory=dict)
    buyable: Amounts = field(default_factory=dict)

    def capacity(self, offers: Mapping[str, Amounts]) -> dict[str, int]:
        """`offers` is what each discovered node has now. Nodes have no storage for claims, so that is declared."""
        declared = {} if self.storage is None else {STORAGE: self.storage}
        return total(self._dependable(name, offers[name]) for name in self.pool if name in offers) | declared

    def _dependable(self, node: str, offer: Amounts) -> Amounts:
        """A node that is being repartitioned may end either way."""
        plan = self.plans.get(node)
        return least_gpus(offer, plan.gpus) if plan and plan.applying else offer

    def granted(self) -> dict[str, int]:
        return total(self.envelopes.values())

    def quotas_of(self, tenant: str) -> dict[str, Amounts]:
        return {project: quota.amounts for project, quota in self.quotas.items() if quota.tenant == tenant}

    def with_enforced_unsynced(self) -> Ledger:
        enforced = (name for name, quota in self.quotas.items() if quota.enforced)
        return replace(self, unsynced=sorted({*self.unsynced, *enforced}))

    def unbuyable(self) -> dict[str, int]:
        return excess(total(self.bursts.values()), self.buyable)

    def shortfall(self, offers: Mapping[str, Amounts]) -> dict[str, int]:
        short = excess(self.granted(), self.capacity(offers))
        return {key: count for key, count in short.items() if key != STORAGE or self.storage is not None}


def check_change(cluster: str, before: Ledger, after: Ledger, offers: Mapping[str, Amounts]) -> None:
    """Quotas must fit their envelope. Envelopes must fit the pool or, where nodes were lost, fit no worse.

    What a MIG plan may take is not judged here.
    """
    for tenant in sorted({quota.tenant for quota in after.quotas.values()}):
        envelope, quotas = after.envelopes.get(tenant, {}), after.quotas_of(tenant)
        if over := excess(total(quotas.values()), envelope):
            subject = f"the envelope of {tenant} on {cluster}"
            remedy = "Lower a quota, or raise the envelope."
            if absent := sorted(group_of(over, GPUS).keys() - group_of(envelope, GPUS).keys()):
                remedy += f" It has no flavor {absent[0]}. {suggestion(absent[0], sorted(group_of(envelope, GPUS)))}"
            raise _refusal(ExceedsEnvelope, subject, over, envelope, quotas, remedy)
    if over := excess(after.shortfall(offers), replace(before, plans=after.plans).shortfall(offers)):
        remedy = "Lower an envelope, or have more nodes in the pool." if after.pool else "Add nodes with serving_pool."
        raise _refusal(ExceedsPool, f"the pool of {cluster}", over, after.capacity(offers), after.envelopes, remedy)
    _check_bursts(cluster, before, after)


def check_offers(
    cluster: str, ledger: Ledger, before: Mapping[str, Amounts], after: Mapping[str, Amounts], remedy: str
) -> None:
    """A change to what the nodes offer may make no shortfall larger."""
    if taken := excess(ledger.shortfall(after), ledger.shortfall(before)):
        subject = f"what is granted on {cluster}"
        raise _refusal(TakesGrantedCapacity, subject, taken, ledger.capacity(after), ledger.envelopes, remedy)


def _check_bursts(cluster: str, before: Ledger, after: Ledger) -> None:
    """Limits on spending can always be lowered, so bursts need only fit them no worse than before."""
    for tenant in sorted({quota.tenant for quota in after.quotas.values()}):
        held = after.bursts.get(tenant, {})
        shares = {project: quota.burst for project, quota in after.quotas.items() if quota.tenant == tenant}
        if over := excess(total(shares.values()), held):
            remedy = "Lower a quota's burst, or raise the envelope's."
            raise _refusal(ExceedsEnvelope, f"the burst of {tenant} on {cluster}", over, held, shares, remedy)
    if over := excess(after.unbuyable(), replace(before, buyable=after.buyable).unbuyable()):
        remedy = "Lower a burst, or widen the limits" if after.autoscale else "A burst needs limits: set them"
        remedy += " with autoscale_policy."
        if after.autoscale and (absent := sorted(over.keys() - after.buyable.keys())):
            name = name_of(absent[0])
            remedy = f"No machine within its policy has {name}. {suggestion(name, map(name_of, sorted(after.buyable)))}"
        raise _refusal(ExceedsPool, f"what autoscale can buy for {cluster}", over, after.buyable, after.bursts, remedy)


def grants_more(before: Ledger, after: Ledger) -> bool:
    pairs = ((after.envelopes, before.envelopes), (after.bursts, before.bursts))
    return any(excess(amounts, had.get(tenant, {})) for has, had in pairs for tenant, amounts in has.items())


def only_takes_away(before: Ledger, after: Ledger) -> bool:
    """Of what projects have on the cluster, something goes and nothing comes."""

    def grants(ledger: Ledger) -> dict[str, Quota]:
        return {name: replace(quota, enforced=False) for name, quota in ledger.quotas.items()}

    is_within = all(name in before.quotas and it.is_within(before.quotas[name]) for name, it in after.quotas.items())
    differs = grants(before) != grants(after) or before.pool.keys() != after.pool.keys()
    return differs and is_within and after.pool.keys() <= before.pool.keys()


def _refusal(
    kind: type[FleetError], subject: str, over: Amounts, limits: Amounts, holders: Mapping[str, Amounts], remedy: str
) -> FleetError:
    lines, details = [], list[dict[str, Any]]()
    for key in sorted(over):
        held = {name: amounts[key] for name, amounts in sorted(holders.items()) if amounts.get(key)}
        wanted, limit = sum(held.values()), limits.get(key, 0)
        largest = sorted(held, key=lambda name: -held[name])
        who = ", ".join(f"{name} {in_words(key, held[name])}" for name in largest[:10]) + (
            ", ..." if held.keys() - largest[:10] else ""
        )
        lines.append(f"{name_of(key)}: {in_words(key, wanted)} would be granted ({who}), out of {in_words(key, limit)}")
        details.append(
            {
                "resource": name_of(key),
                "capacity": value_of(key, limit),
                "granted": value_of(key, wanted),
                "holders": {name: value_of(key, count) for name, count in held.items()},
            }
        )
    return kind("\n- ".join([f"That does not fit {subject}. {remedy}", *lines]), exceeded=details)
