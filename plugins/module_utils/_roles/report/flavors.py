"""What is held and what is free of each flavor, on all of a cluster's nodes, and what it costs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..._capacity.named_flavors import Price
from ..._hardware.model import DiscoveredNode
from ..._hardware.shares import flavor_shares, model_of, share_by_name
from ..._telemetry.figures import total
from ..._telemetry.grants.use import free_by_node, is_open
from ..._telemetry.model import Gpu
from ..._telemetry.resources import kind_of
from .columns import FlavorRow
from .facts import Facts, Source

GPU, FPGA = "gpu", "fpga"


@dataclass(frozen=True)
class Stock:
    """One node's devices of one flavor. `free` is what a pod could get now."""

    node: str
    flavor: str
    kind: str
    devices: int | None
    held: int | None = None
    idle: float | None = None
    free: int | None = None


def stocks(facts: Facts) -> Iterator[Stock]:
    asks, gpus = facts.live.asks, facts.live.telemetry["gpus"] if facts.live.telemetry else []
    held: Counter[tuple[str | None, str]] = Counter()
    for ask in (ask for its in asks.by_pod.values() for ask in its) if asks else ():
        held[ask.node, ask.flavor] += ask.count
    free, measured = free_by_node(facts.nodes, held, gpus), defaultdict(list)
    for gpu in gpus:
        measured[gpu["node"]].append(gpu)
    for node in facts.nodes:
        name = node["name"]
        if node.get("offered_through"):
            yield from _by_exporter(node, measured[name])
        offered: Counter[str] = Counter()
        for offer in node["flavors"]:
            offered[offer["flavor"]] += offer["total"]
        for flavor, count in (+offered).items():
            taken, like = held[name, flavor], [gpu for gpu in measured[name] if gpu["flavor"] == flavor]
            use = (taken, _idle(like) if taken else 0, free[name, flavor]) if asks else (None, None, None)
            yield Stock(name, flavor, GPU, count, *use)
        for flavor, count in (each for board in node.get("fpga_boards", ()) for each in board["resources"].items()):
            taken = held[name, flavor]
            left = max(count - taken, 0) if is_open(node) else 0
            yield Stock(name, flavor, FPGA, count, taken if asks else None, free=left if asks else None)


def flavor_rows(facts: Facts, in_stock: Sequence[Stock]) -> Iterator[Source]:
    """A pod that waits for any of several flavors has a row under its resource's name, with only `waiting`."""
    asks, shares, by_flavor = facts.live.asks, flavor_shares(facts.nodes), defaultdict(list)
    for stock in in_stock:
        by_flavor[stock.flavor].append(stock)
    waiting: Counter[str] = Counter()
    for ask in (ask for its in asks.by_pod.values() for ask in its if not ask.node) if asks else ():
        waiting[ask.flavor] += ask.count
    for flavor, its in sorted(by_flavor.items()):
        share = shares.get(flavor) or share_by_name(flavor) if its[0].kind == GPU else None
        yield {
            "flavor": flavor,
            "kind": its[0].kind,
            "card_share": share,
            **{name: total(getattr(each, name) for each in its) for name in ("devices", "held", "idle", "free")},
            "most_free_on_a_node": max((each.free for each in its if each.free is not None), default=None),
            "waiting": waiting[flavor] if asks else None,
            **_priced(flavor, share, facts.prices),
        }
    for name in sorted(waiting.keys() - by_flavor.keys()):
        yield {"flavor": name, "kind": FPGA if kind_of(name) == FPGA else GPU, "waiting": waiting[name]}


def cards_available(rows: Sequence[FlavorRow]) -> float | None:
    return total((row["free"] * row["card_share"] for row in rows if row["free"] is not None and row["card_share"]), 3)


def held_hourly_cost(rows: Sequence[FlavorRow]) -> dict[str, float] | None:
    """By currency, of the flavors that have a price. None if nothing that is held has one."""
    costs: dict[str, float] = defaultdict(float)
    for row in [row for row in rows if row["held"]] or rows:
        if row["currency"] and row["hourly_price"] is not None and row["held"] is not None:
            costs[row["currency"]] += row["held"] * row["hourly_price"]
    return {currency: round(cost, 4) for currency, cost in costs.items()} or None


def _priced(flavor: str, share: float | None, prices: Mapping[str, Price]) -> Source:
    """As in the hours' cost: without a price of its own, it costs its share of its card."""
    if price := prices.get(flavor):
        return {"hourly_price": price.hourly, "currency": price.currency}
    if share and (price := prices.get(model_of(flavor))):
        return {"hourly_price": round(price.hourly * share, 6), "currency": price.currency}
    return {}


def _idle(gpus: Sequence[Gpu]) -> float | None:
    return total(
        gpu["idle"] * (gpu["replicas_held"] or 1) for gpu in gpus if gpu["allocated"] and gpu["idle"] is not None
    )


def _by_exporter(node: DiscoveredNode, gpus: Sequence[Gpu]) -> Iterator[Stock]:
    """Under DRA or another plugin the Node lists no flavor, so only its exporter tells."""
    if not gpus and node["gpu_model"]:
        yield Stock(node["name"], node["gpu_model"], GPU, node["gpu_cards"])
    for flavor in sorted({gpu["flavor"] for gpu in gpus if gpu["flavor"]}):
        like = [gpu for gpu in gpus if gpu["flavor"] == flavor]
        held, free = (_count([gpu[name] for gpu in like]) for name in ("allocated", "free"))
        yield Stock(node["name"], flavor, GPU, len(like), held, _idle(like) if held != 0 else 0, free)


def _count(answers: Sequence[object]) -> int | None:
    return None if None in answers else answers.count(True)
