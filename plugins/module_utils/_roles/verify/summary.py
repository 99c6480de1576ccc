"""What `verify` tells of each host, alone and at the end of other playbooks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypedDict

from ..._base.findings import Finding
from ..._base.names import some_of
from ..site.state import ClusterOutcome
from .model import Check, is_failure

_NOTE = "verified"


class Result(TypedDict):
    """One of verify_results. `passed` is None if nothing failed, but something could not be tried."""

    cluster: str
    node: str
    passed: bool | None
    checks: Sequence[Check]


def candidates(nodes: Mapping[str, str], hosts: Sequence[str] | None) -> dict[str, str]:
    return {host: nodes[host] for host in (nodes if hosts is None else hosts) if host in nodes}


def outcomes(cluster: str, nodes: Mapping[str, str], checks: Mapping[str, Sequence[Check]]) -> dict[str, Any]:
    """The notes and findings for the hosts in `nodes`, whose values are their Nodes' names."""
    tried = {
        host: Result(cluster=cluster, node=node, passed=_passed(checks[node]), checks=checks[node])
        for host, node in nodes.items()
        if node in checks
    }
    return {
        "notes": {host: {_NOTE: result} for host, result in tried.items()},
        "findings": {
            host: [
                Finding(f"verify, {check['name']}", check["problem"] or "", check["remedy"] or "")
                for check in result["checks"]
                if is_failure(check)
            ]
            for host, result in tried.items()
        },
    }


def results_of(clusters: Sequence[ClusterOutcome]) -> dict[str, Result]:
    return {host["name"]: it for cluster in clusters for host in cluster["hosts"] if (it := host["notes"].get(_NOTE))}


def remarks(cluster: ClusterOutcome) -> list[str]:
    """For a playbook's summary, which tells of the failures itself."""
    found = results_of([cluster])
    good = [host for host, result in found.items() if result["passed"]]
    lines = [f"  Verified by running pods: {some_of(good)}"] if good else []
    sharing: dict[str, list[str]] = {}
    for host, result in found.items():
        for line in _remarks(result["checks"]):
            sharing.setdefault(line, []).append(host)
    return lines + [f"  {some_of(hosts)}: {line}" for line, hosts in sharing.items()]


def summarise(clusters: Sequence[ClusterOutcome]) -> list[str]:
    lines = []
    for cluster in clusters:
        hosts, good = cluster["hosts"], sum(bool(result["passed"]) for result in results_of([cluster]).values())
        lines += [f"Cluster {cluster['name']}: {good} of {len(hosts)} nodes in this run verified", *remarks(cluster)]
        for host in hosts:
            if failure := host["failure"]:
                lines += [f"  {host['name']}: FAILED", *(f"    {line}" for line in failure["msg"].splitlines())]
    return lines


def _passed(checks: Sequence[Check]) -> bool | None:
    if any(map(is_failure, checks)):
        return False
    return None if any(check["passed"] is None for check in checks) else True


def _remarks(checks: Sequence[Check]) -> Iterator[str]:
    untried: dict[str, list[str]] = {}
    for check in checks:
        said = f"{check['problem']}. {check['remedy'] or ''}".strip()
        if check["warning"]:
            yield f"WARNING, {check['name']}: {said}"
        elif check["passed"] is None and check["cause"] != "depends":
            untried.setdefault(said, []).append(check["name"])
    yield from (f"NOT TRIED, {', '.join(names)}: {said}" for said, names in untried.items())


RULES: dict[str, Callable[..., Any]] = {
    "verify_candidates": candidates,
    "verify_outcomes": outcomes,
    "verify_results": results_of,
    "verify_summary": summarise,
}
