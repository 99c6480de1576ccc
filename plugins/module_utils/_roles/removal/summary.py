"""What remove_nodes says at its end."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from ..site.state import ClusterOutcome
from .devices import Device, State, devices_of, listed, why_stopped
from .plan import Plan
from .request import Request


class NodeResult(TypedDict):
    host: str | None
    was_node: bool
    device: State | Literal["unknown"]
    kept: list[str]


@dataclass(frozen=True)
class Summary:
    """`gone` are the hosts that have left, and are nobody's gateway."""

    lines: list[str]
    nodes: dict[str, NodeResult] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)


def summarise(asked: Request, cluster: ClusterOutcome, check_mode: bool) -> Summary:
    notes, devices = cluster["notes"], devices_of(cluster)
    request = Request(**notes["request"]) if "plan" in notes else asked
    lines = [f"Cluster {request.cluster}: removing {listed(request.targets)}"]
    if "plan" not in notes or not (check_mode or notes.get("deleted")):
        title = "STOPPED; the next run goes on from here" if "plan" in notes else "REFUSED; nothing was changed"
        return Summary([*lines, f"  {title}", *(f"    {line}" for line in why_stopped(devices.values()))])
    plan, nodes = Plan(**notes["plan"]), dict[str, NodeResult]()
    for name, host in request.targets.items():
        was_node, device = name in plan.found, devices[host] if host else None
        nodes[name] = {
            "host": host,
            "was_node": was_node,
            "device": device.state if device else "unknown",
            "kept": list(device.kept) if device else [],
        }
        had = was_node or nodes[name]["device"] == "cleaned"
        verdict = ("would be removed" if check_mode else "removed") if had else "not in the cluster"
        lines.append(f"  {name}: {verdict}{', and from the serving pool' * (name in plan.released)}")
        lines += [f"    {line}" for line in _details(name, device, request, plan)]
    gone = [host for host in request.leaving if host not in request.gateways]
    lines += [f"  {line}" for line in (*_about_inventory(gone, devices), *_about_servers(request, plan), *plan.notes)]
    return Summary(lines, nodes, gone)


def _details(name: str, device: Device | None, request: Request, plan: Plan) -> Iterator[str]:
    if device:
        yield from device.details()
    if (device.state == "unreachable") if device else name in plan.found:
        then = "run this again" if device else "put it in the inventory and run this again"
        yield (
            "K3s, its data and the cluster's token are still on the device. When K3s starts there, it joins again: "
            f"re-image the device, or {then} once it is up."
        )
        yield from ["If its Node has another name than this, give that name."] * (name not in plan.found)
    if claims := plan.volumes.get(name):
        yield f"The claims {listed(claims)} are bound to volumes on it. Delete them, or their pods stay Pending."
    if device and (behind := request.gateways.get(device.host)):
        yield f"It is the way to {listed(behind)}, so its routes and tunnel stay. Keep it out of onboard with --limit."


def _about_inventory(gone: list[str], devices: Mapping[str, Device]) -> Iterator[str]:
    # Only a host of the inventory can be cleaned by a later run.
    unclean = [host for host in gone if devices[host].state in ("unreachable", "failed")]
    if clean := [host for host in gone if host not in unclean]:
        yield f"Take {listed(clean)} out of the inventory, or the next onboard joins the device again."
    if unclean:
        yield (
            f"Take {listed(unclean)} out of the inventory only once the device is cleaned, re-imaged or gone for good. "
            "Until then, keep it out of onboard with --limit. "
            "If it was stolen, take it out now, and follow docs/security.md: its token still works."
        )


def _about_servers(request: Request, plan: Plan) -> Iterator[str]:
    if pointing := [host for host, address in request.joined_through.items() if address in plan.server_addresses]:
        yield f"The config of {listed(pointing)} names a removed server. Run onboard, which points it at another."
    if plan.repoint:
        yield "The store gets another server as its way in. Run onboard for a kubeconfig that has one too."
    if plan.members and plan.members_left % 2 == 0:
        yield f"etcd is left with {plan.members_left} members, which bear no more failures than one fewer would."
