"""What remove_nodes says at its end."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from .reset import Outcome, listed


def summarise(
    request: Mapping[str, Any], plan: Mapping[str, Any], hosts: Sequence[Sequence[Any]], check_mode: bool
) -> dict[str, Any]:
    """`hosts` has a row of Outcome's fields for each host that was visited. `plan` is empty if the checks failed."""
    outcomes = {row[0]: Outcome(*row) for row in hosts}
    # The cluster's failure is every host's, while an uninstall fails alone.
    shared = next((each.failure for each in outcomes.values() if each.failure.get("of_cluster")), None)
    lines, nodes = [f"Cluster {request['cluster']}: removing {listed(request['targets'])}"], {}
    if shared:
        title = "STOPPED; the next run goes on from here" if plan else "REFUSED; nothing was changed"
        return {"lines": [*lines, f"  {title}", *(f"    {line}" for line in shared["msg"].splitlines())], "nodes": {}}
    for name, host in request["targets"].items():
        node, outcome = plan["found"].get(name), outcomes.get(host)
        device = outcome.state if outcome else "unknown"
        nodes[name] = {"host": host, "was_node": bool(node), "device": device, "kept": outcome.kept if outcome else []}
        had = node or device == "cleaned"
        verdict = ("would be removed" if check_mode else "removed") if had else "not in the cluster"
        lines.append(f"  {name}: {verdict}{', and from the serving pool' * (name in plan['released'])}")
        lines += [f"    {line}" for line in _details(name, node, outcome, request, plan)]
    lines += [f"  {line}" for line in (*_afterwards(request, plan, outcomes), *plan["notes"])]
    return {"lines": lines, "nodes": nodes}


def _details(
    name: str,
    node: Mapping[str, Any] | None,
    outcome: Outcome | None,
    request: Mapping[str, Any],
    plan: Mapping[str, Any],
) -> Iterator[str]:
    if outcome:
        yield from outcome.details()
    if (outcome.state == "unreachable") if outcome else node:
        then = "run this again" if outcome else "put it in the inventory and run this again"
        yield (
            "K3s, its data and the cluster's token are still on the device. When K3s starts there, it joins again: "
            f"re-image the device, or {then} once it is up."
        )
        yield from ["If its Node has another name than this, give that name."] * (not node)
    if claims := plan["volumes"].get(name):
        yield f"The claims {listed(claims)} are bound to volumes on it. Delete them, or their pods stay Pending."
    if outcome and (behind := request["ways"].get(outcome.host)):
        yield f"It is the way to {listed(behind)}, so its routes and tunnel stay. Keep it out of onboard with --limit."


def _afterwards(request: Mapping[str, Any], plan: Mapping[str, Any], outcomes: Mapping[str, Outcome]) -> Iterator[str]:
    known = [host for host in request["hosts"] if host not in request["ways"]]
    # Only a host of the inventory can be cleaned by a later run.
    unclean = [host for host in known if outcomes[host].state in ("unreachable", "failed")]
    if clean := [host for host in known if host not in unclean]:
        yield f"Take {listed(clean)} out of the inventory, or the next onboard joins the device again."
    if unclean:
        yield (
            f"Take {listed(unclean)} out of the inventory only once the device is cleaned, re-imaged or gone for good. "
            "Until then, keep it out of onboard with --limit."
        )
    servers = [node for node in plan["found"].values() if node["is_server"]]
    addresses = {address for node in servers for address in node["addresses"]}
    if pointing := [
        host
        for host, each in outcomes.items()
        if host not in request["hosts"] and urlsplit(each.server_url or "").hostname in addresses
    ]:
        yield f"The config of {listed(pointing)} names a removed server. Run onboard, which points it at another."
    if plan["repoint"]:
        yield "The store gets another server as its way in. Run onboard for a kubeconfig that has one too."
    if any(node["is_member"] for node in servers) and plan["members_left"] % 2 == 0:
        yield f"etcd is left with {plan['members_left']} members, which bear no more failures than one fewer would."
