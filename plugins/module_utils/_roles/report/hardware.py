"""The rows of nodes and of their cards: as they are now or, of a cluster that was not read, as last discovered."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Final

from ..._capacity.amounts import allocatable_of, excess, in_words, name_of
from ..._hardware.dra import DRA, DRA_LABELS
from ..._hardware.mig.lookup import find_card
from ..._hardware.model import DiscoveredNode, FpgaBoard
from ..._kube.verified import POLICY_LABEL, UNENFORCED
from ..._mig import layouts
from ..._mig.layouts import MOST_CARDS, WHOLE, WHOLE_CARD, Layout, Layouts, from_texts
from ..._mig.nodes import SUCCESS
from ..._mig.results import MigNodeView, Span
from ..._mig.views import STATES, card_view, node_views
from .facts import Facts, Source
from .flavors import Stock
from .health import newest, node_health
from .sites import SITE_LABEL

GONE = "Gone"
_OF_MIG: Final = ("partitioning", "drift", "plan_stale", "paused_operands", "unfinished")


def node_rows(facts: Facts, stocks: Iterable[Stock]) -> Iterator[Source]:
    ledger, survey = facts.ledger, facts.live.mig
    carved = {view["name"]: view for view in node_views(survey.nodes.values(), ledger)} if survey else {}
    health = {each["name"]: each for each in facts.live.health["nodes"]} if facts.live.health else {}
    latest = newest(node["kubelet_version"] for node in facts.nodes)
    isolates = any(quota.isolate for quota in ledger.quotas.values())
    stocks_of = defaultdict(list)
    for stock in stocks:
        stocks_of[stock.node].append(stock)
    for node in facts.nodes:
        name = node["name"]
        plan = ledger.plans.get(name)
        yield {
            **node,
            "node": name,
            "site": node["labels"].get(SITE_LABEL),
            "offers": {each.flavor: each.devices for each in stocks_of[name]},
            "free": {each.flavor: each.free for each in stocks_of[name]},
            "pod_capacity": node["pods"],
            "managed": name in ledger.pool,
            "lost": _listed(excess(ledger.pool[name], allocatable_of(node))) if name in ledger.pool else None,
            **_of_fpgas(node),
            **node_health(node, health.get(name), latest),
            "missing_devices": _missing_devices(node),
            "isolation_void": isolates and node["labels"].get(POLICY_LABEL) == UNENFORCED,
            "dra": node.get("offered_through") == DRA or any(node["labels"].get(key) == "true" for key in DRA_LABELS),
            "mig_state": STATES.get(node["mig_state"] or "", node["mig_state"]),
            "plan_id": plan and plan.id,
            "plan_stale": True if plan and survey else None,
            **(_of_mig(carved[name]) if name in carved else {}),
        }
    for name in sorted({*ledger.pool, *ledger.plans} - {node["name"] for node in facts.nodes}):
        plan = ledger.plans.get(name)
        lost = _listed(ledger.pool.get(name, {}))
        stale = {"plan_id": plan.id, "plan_stale": True} if plan else {}
        yield {"node": name, "status": GONE, "managed": name in ledger.pool, "lost": lost, **stale}


def card_rows(facts: Facts) -> Iterator[Source]:
    """`planned` is None unless a saved plan changes the card."""

    @cache
    def drawn(model: str, layout: Layout) -> tuple[str, Sequence[Span] | None, int | None]:
        view = card_view(find_card(model, facts.own_cards), 0, layout)
        words = WHOLE_CARD if layout is WHOLE else layouts.in_words(view["slices"])
        return words, view["placements"], view["slots"]

    surveyed = facts.live.mig.nodes if facts.live.mig else {}
    for node in facts.nodes:
        live, plan = surveyed.get(node["name"]), facts.ledger.plans.get(node["name"])
        now = (live.layouts if live else _stored_layouts(node)) or ()
        planned = from_texts(plan.cards) if plan else ()
        model = (live.card.id if live and live.card else node["gpu_model"]) or ""
        for index in range(max(len(now), len(planned), _count(node))):
            row: dict[str, object] = {
                "node": node["name"],
                "card": index,
                "gpu_model": node["gpu_model"],
                "slots": drawn(model, WHOLE)[2],
            }
            if index < len(now):
                row["now"], row["placements_now"], _ = drawn(model, now[index])
            if index < len(planned) and now[index : index + 1] != (planned[index],):
                row["planned"], row["placements_planned"], _ = drawn(model, planned[index])
            yield row


def _missing_devices(node: DiscoveredNode) -> int:
    """An unhealthy device stays in the capacity, until the plugin starts again without it."""
    is_uncarved = node["mig_slices"] == {} and len(node["flavors"]) == 1
    expected = (node["gpu_cards"] or 0) * (node["replicas"] or 0) if is_uncarved else 0
    return max(node["total_devices"], expected) - node["schedulable_devices"]


def _of_mig(view: MigNodeView) -> Source:
    renamed = {"mig_state": view["state"], "mig_config": view["configuration"], "mig_slices": view["slices"]}
    return {**renamed, **{name: view[name] for name in _OF_MIG}}


def _of_fpgas(node: DiscoveredNode) -> Source:
    """A node that was discovered before boards were has none listed."""
    boards = node.get("fpga_boards", ())
    # No plugin is expected to serve a custom design.
    served = [each for each in boards if not (each["board"] or "").startswith("custom-")]
    # With no cards in our labels, a name with nothing allocatable may be what the kubelet keeps of a removed plugin.
    idle = [_board(each, each["unadvertised"]) for each in served if each["unadvertised"]]
    is_only_hinted = not boards and node["fpgas"] is None and "status" not in node["derived"]
    return {
        "fpga_boards": [_board(each, each["cards"] or _offered(each)) for each in boards],
        "fpgas_unadvertised": ["a Xilinx card"] if is_only_hinted else idle,
    }


def _offered(board: FpgaBoard) -> int:
    return sum(board["resources"].values())


def _board(board: FpgaBoard, count: int) -> str:
    name = f"{board['vendor'] or 'unknown vendor'} {board['board'] or 'unknown board'}"
    return f"{count} x {name}" if count else name


def _count(node: DiscoveredNode) -> int:
    """It comes from a label, which may say anything."""
    count = node["gpu_cards"] or 0
    return count if count <= MOST_CARDS else 0


def _stored_layouts(node: DiscoveredNode) -> Layouts | None:
    """Discovery keeps only a node's totals, which tell how each card is carved only if none is."""
    is_whole = node["mig_slices"] == {} and node["mig_state"] in (None, SUCCESS)
    return (WHOLE,) * _count(node) if is_whole else None


def _listed(amounts: Mapping[str, int]) -> str | None:
    return ", ".join(f"{name_of(key)} {in_words(key, count)}" for key, count in amounts.items() if count) or None
