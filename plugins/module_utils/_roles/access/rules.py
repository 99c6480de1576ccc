"""The rules that the role access calls, and what it says at its end."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypedDict

from ..._base.errors import NotFound
from ..._base.findings import Finding
from ..._base.names import some_of
from ..site.state import ClusterOutcome
from . import request as requests
from .request import Request


class ClusterResult(TypedDict):
    name: str
    state: Literal["granted", "revoked", "no_project", "failed"]
    role: str | None
    expires: str | None
    tunnel: bool
    problem: str | None


class Results(TypedDict):
    name: str
    project: str | None
    kubeconfig: str | None
    ssh_config: str | None
    secret: str | None
    clusters: list[ClusterResult]


@dataclass(frozen=True)
class Summary:
    results: Results
    lines: list[str]
    findings: list[Finding] = field(default_factory=list)


def summarise(
    clusters: Sequence[ClusterOutcome], request: Mapping[str, Any], dest: str | None, check_mode: bool
) -> Summary:
    asked = Request(**request)
    found = [_result(cluster, asked) for cluster in clusters]
    granted = [each for each in found if each["state"] == "granted"]
    tunnelled = [each["name"] for each in granted if each["tunnel"]]
    results: Results = {
        "name": asked.name,
        "project": asked.project,
        "kubeconfig": dest if granted else None,
        "ssh_config": str(Path(dest).with_suffix(".ssh_config")) if dest and tunnelled else None,
        "secret": f"access-{asked.name}" if granted and not dest else None,
        "clusters": found,
    }
    lines = [f"Access of {asked.name}{', as it would be' * check_mode}:"]
    for cluster, result in zip(clusters, found, strict=True):
        lines += (f"  {line}" for line in _lines(cluster, result, asked))
    lines += [] if check_mode else _handover(results, granted, tunnelled)
    if not found:
        return Summary(results, lines, [Finding("limit", "no server is in this run", "Add one to --limit.")])
    if all(each["state"] == "no_project" for each in found):
        problem, remedy = f"no cluster of this run has the project {asked.project}", "Make it with project_quota."
        return Summary(results, lines, [Finding("project", problem, remedy, code=NotFound.code)])
    return Summary(results, lines)


def _result(cluster: ClusterOutcome, asked: Request) -> ClusterResult:
    done = cluster["notes"].get("access") or {}
    failures = (
        host["failure"] for host in sorted(cluster["hosts"], key=lambda host: host["name"] != cluster["server"])
    )
    problem = None if done else next((it["msg"] for it in failures if it), "It was not reached.")
    return {
        "name": cluster["name"],
        "state": "failed"
        if not done
        else "revoked"
        if not asked.present
        else "granted"
        if done["role"]
        else "no_project",
        "role": done.get("role"),
        "expires": done.get("expires"),
        "tunnel": bool(done.get("role") and done["hops"]),
        "problem": problem,
    }


def _lines(cluster: ClusterOutcome, result: ClusterResult, asked: Request) -> Iterator[str]:
    name, done = result["name"], cluster["notes"].get("access") or {}
    if result["problem"]:
        yield f"{name}: {'FAILED' if asked.present else 'FAILED to revoke'}"
        yield from (f"  {line}" for line in result["problem"].splitlines())
        return
    within = f" in the project {asked.project}" if asked.project else ""
    yield {
        "granted": f"{name}: {result['role']}{within}, until {result['expires']}{', through SSH' * result['tunnel']}",
        "revoked": f"{name}: {_revocation(done.get('holders'))}",
        "no_project": f"{name}: passed over, since it has no project {asked.project}",
    }[result["state"]]
    if done["stays"]:
        yield f"  What they had there stays: {done['stays']}. access_state=absent revokes it."
    if result["tunnel"] and not done["ssh_key"]:
        yield "  The tunnel needs an SSH login of their own. access_ssh_key would admit a key for it alone."
    if result["tunnel"] and done["hops"][0]["jump"]:
        yield "  They also need a login of their own on its bastion."
    for host in (host for host in cluster["hosts"] if host["failure"]):
        yield f"  {host['name']}: FAILED: {host['failure'] and host['failure']['msg']}"


def _revocation(holders: Sequence[str] | None) -> str:
    """A re-run must pass, so a slip in the name can only be shown."""
    if holders is None:
        return "revoked"
    return (
        f"NOTHING TO REVOKE. {f'These keep their access: {some_of(holders, 20)}' if holders else 'Nobody has access'}"
    )


def _handover(results: Results, granted: Sequence[ClusterResult], tunnelled: Sequence[str]) -> list[str]:
    if results["secret"]:
        return [f"It is sealed in the store, as the secret {results['secret']}. fleet_secret_files writes its files."]
    if not results["kubeconfig"]:
        return []
    cluster = (tunnelled or [granted[0]["name"]])[0]
    use = ["kubectl", "--kubeconfig", Path(results["kubeconfig"]).name, "--context", cluster, "get", "pods"]
    tunnel = [["ssh", "-F", Path(results["ssh_config"]).name, "-f", "-N", cluster]] if results["ssh_config"] else []
    files = " and ".join(filter(None, (results["kubeconfig"], results["ssh_config"])))
    return [f"Hand over {files}. For {cluster}, they then run:", *(f"  {shlex.join(each)}" for each in (*tunnel, use))]


RULES: dict[str, Callable[..., Any]] = {"access_request": requests.read, "access_summary": summarise}
