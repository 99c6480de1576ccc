"""Which nodes try each other, and whose fault it is if two cannot. The pairs grow linearly with the nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from itertools import chain, zip_longest


@dataclass(frozen=True)
class Candidate:
    name: str
    address: str | None
    is_server: bool
    cordoned: bool = False


def partners(candidates: Collection[Candidate], asked: Collection[str]) -> list[Candidate]:
    """Those that were asked for, a server, and enough others to tell which end of a pair is at fault."""
    chosen = [each for each in candidates if each.name in asked]
    others = sorted((each for each in candidates if each.name not in asked), key=lambda each: each.name)
    if not chosen:
        return []
    if not any(each.is_server for each in chosen):
        chosen += sorted((each for each in others if each.is_server), key=lambda each: each.cordoned)[:1]
    # The farthest by address, so that a tunnelled worker meets a node of the site.
    own = _number(chosen[0])
    farthest = sorted(others, key=lambda each: (each.cordoned, -abs(_number(each) - own)))
    return chosen + [each for each in farthest if each not in chosen][: max(3 - len(chosen), 0)]


def ring(nodes: Collection[Candidate]) -> list[str]:
    """A server comes first. Neighbours are far apart by address, so that they are in different networks if any are."""
    hub = min(nodes, key=lambda each: (not each.is_server, each.name))
    rest = [each.name for each in sorted(nodes, key=lambda each: (_number(each), each.name)) if each is not hub]
    half = (len(rest) + 1) // 2
    return [hub.name, *filter(None, chain.from_iterable(zip_longest(rest[:half], rest[half:])))]


def peers(order: list[str]) -> dict[str, list[str]]:
    """Each node with the first, and with its two neighbours among the rest, in both directions."""
    hub, *rest = order
    found: dict[str, set[str]] = {name: set() for name in order}
    for one, other in (*((hub, name) for name in rest), *zip(rest, rest[1:] + rest[:1], strict=True)):
        if one != other:
            found[one].add(other)
            found[other].add(one)
    return {name: sorted(others) for name, others in found.items()}


def at_fault(works: Mapping[tuple[str, str], bool]) -> dict[str, list[str]]:
    """The nodes to blame, each with the peers that it fails with. `works` is by client and server.

    A node that works with nobody explains its peers' failures, if they work with someone.
    """
    good: dict[str, set[str]] = defaultdict(set)
    bad: dict[str, set[str]] = defaultdict(set)
    for (one, other), is_good in works.items():
        side = good if is_good and works.get((other, one), True) else bad
        side[one].add(other)
        side[other].add(one)
    blamed = {name: sorted(peer for peer in bad[name] if not good[name] or good[peer]) for name in bad}
    return {name: others for name, others in blamed.items() if others}


def _number(node: Candidate) -> int:
    try:
        return int(ip_address(node.address or ""))
    except ValueError:
        return 0
