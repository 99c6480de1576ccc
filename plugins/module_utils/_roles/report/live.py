"""Reading one cluster. Once it has said who it is, a part that fails takes no other with it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from ..._base.errors import FleetError, Refused
from ..._base.names import some_of
from ..._capacity.devices import Devices
from ..._clusters.connect import REQUEST_SECONDS
from ..._clusters.survey import current_nodes
from ..._hardware.model import DiscoveredNode
from ..._kube import addons
from ..._kube.client import Client, is_forbidden
from ..._mig.survey import survey
from ..._registry.pull_secrets import Wanted, look
from ..._telemetry.collect import check_identity, read_everything, read_gpus
from ..._telemetry.exporters import ANSWER_SECONDS
from ..._telemetry.gpus import IDLE_BELOW_PERCENT
from ..._telemetry.grants.comparison import compare, not_compared
from ..._telemetry.grants.live import live_grants
from ..._telemetry.grants.tally import Tally
from ..._telemetry.statuses import NO_PERMISSION, lacking
from ..site.failures import Failure
from .asks import Asks
from .facts import Facts, Gap, Live, Source
from .health import failing_system_pod
from .parts import ADDONS_PART, GRANTS_PART, NODES_PART, USE_PART, WORKLOADS_PART

Part = TypeVar("Part")


@dataclass(frozen=True)
class Scope:
    """`timeout` is an exporter's. Without `use`, it leaves out what pods and namespaces use, now and in the past."""

    use: bool = True
    timeout: float = ANSWER_SECONDS
    idle_below: float = IDLE_BELOW_PERCENT
    request_seconds: float = REQUEST_SECONDS


class Reader:
    def __init__(self, facts: Facts, wanted: Wanted | None, scope: Scope, client: Client) -> None:
        self._facts, self._wanted, self._scope, self._client = facts, wanted, scope, client
        self._gaps: list[Gap] = []

    def read(self) -> Live:
        client, facts, attempt = self._client, self._facts, self._attempt
        identity = check_identity(client, facts.cluster["uid"])
        nodes = attempt(NODES_PART, "discovery", self._nodes)
        live = self._grants_and_use(facts.nodes if nodes is None else nodes)
        # A node that is being repartitioned may have lost the label that says that it can be.
        has_mig = any(node["mig_capable"] or node["mig_config"] for node in (*facts.nodes, *(nodes or ())))
        read_mig = partial(survey, client, facts.own_cards)
        mig = attempt("partitioning", "discovery", read_mig) if has_mig or facts.ledger.plans else None
        if mig and mig.nodes and mig.operator.unreadable:
            self._gaps.append(Gap("layout of each card", Refused.code, mig.operator.unreadable))
        secrets = attempt("pull secrets", "secrets", partial(look, client, self._wanted)) if self._wanted else None
        found = attempt(ADDONS_PART, "discovery", self._addons)
        return replace(
            live,
            nodes=nodes,
            mig=mig,
            pull_secrets=secrets,
            addons=found,
            backed_up=identity.backed_up,
            gaps=self._gaps,
        )

    def _attempt(self, part: str, purpose: str, read: Callable[[], Part]) -> Part | None:
        try:
            return read()
        except FleetError as error:
            is_denied = is_forbidden(error)
            message = lacking(f"read the {part}", purpose) if is_denied else str(error)
            self._gaps.append(Gap(part, NO_PERMISSION if is_denied else error.code, message))
            return None

    def _nodes(self) -> Sequence[DiscoveredNode] | None:
        nodes = current_nodes(self._client, self._facts.nodes)
        if nodes is not self._facts.nodes:
            return nodes
        self._gaps.append(Gap(NODES_PART, NO_PERMISSION, lacking("list the nodes", "discovery")))
        return None

    def _grants_and_use(self, nodes: Sequence[DiscoveredNode]) -> Live:
        facts, timeout, idle_below = self._facts, self._scope.timeout, self._scope.idle_below
        name, ledger, failing = facts.cluster["name"], facts.ledger, list[Source]()
        stored, present = Devices(name, facts.nodes, ledger.pool), {node["name"] for node in nodes}
        read_objects = partial(compare, self._client, ledger, stored, present, is_onboarded=facts.is_onboarded)
        comparison = self._attempt(GRANTS_PART, "projects", read_objects) or not_compared(ledger)
        self._gaps += [Gap(GRANTS_PART, NO_PERMISSION, comparison.gap)] if comparison.gap else []
        tally = Tally(ledger, Devices(name, nodes, ledger.pool), comparison.default_class)

        def note(pod: Mapping[str, Any], requests: Mapping[str, int]) -> None:
            tally.note(pod, requests)
            failing.extend(filter(None, [failing_system_pod(pod)]))

        def everything() -> Live:
            asks = Asks(ledger, tally.devices)

            def note_all(pod: Mapping[str, Any], requests: Mapping[str, int]) -> None:
                note(pod, requests)
                asks.note(pod, requests)

            telemetry, pods, namespaces, health = read_everything(self._client, nodes, timeout, idle_below, note_all)
            grants, has_pods = live_grants(comparison, tally, telemetry), pods["status"] != NO_PERMISSION
            return Live(telemetry, pods, namespaces, health=health, grants=grants, asks=asks if has_pods else None)

        def health_alone() -> Live:
            hosts = {each.node: each.answer["gpus"] for each in facts.hosts if not isinstance(each.answer, Failure)}
            pods, telemetry, health = read_gpus(self._client, nodes, timeout, idle_below, note, hosts)
            self._gaps += [] if pods else [Gap(WORKLOADS_PART, NO_PERMISSION, lacking("list pods", "telemetry"))]
            return Live(health=health, grants=live_grants(comparison, tally, telemetry))

        live = self._attempt(USE_PART, "telemetry", everything if self._scope.use else health_alone) or Live()
        return replace(live, comparison=comparison, failing_pods=failing)

    def _addons(self) -> list[addons.State]:
        states = addons.states(self._client)
        unjudged = {(each.kind, each.name) for each in states if each.ready is None}
        records = addons.records(self._client).values() if unjudged else ()
        if names := [each.name for each in records if each.workloads and (each.kind, each.name) in unjudged]:
            said = f"The login may not list the workloads of {some_of(names)}. Run cluster_access or onboard again."
            self._gaps.append(Gap(ADDONS_PART, NO_PERMISSION, said))
        return states
