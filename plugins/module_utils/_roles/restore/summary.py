"""What a restore tells at its end."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TypedDict

from ..site.state import ClusterOutcome
from ..verify.summary import remarks
from .model import Plan

_BLOCKED = "It got no further, because a server failed."
_HEADLINES = {
    "refused": "not restored, and nothing was changed",
    "planned": "would be restored",
    "unfinished": "the restore is not finished. Mend what failed, and run it again",
    "restored": "restored",
    "already_restored": "already restored from this backup, so its data was left alone",
}


class Result(TypedDict):
    cluster: str
    state: str
    path: str | None
    replaced: dict[str, str]
    failed: dict[str, str]


@dataclass(frozen=True)
class Summary:
    lines: list[str]
    result: Result


def summarise(cluster: ClusterOutcome, check_mode: bool) -> Summary:
    plan: Plan | None = cluster["notes"].get("plan") or None
    backup, notes = cluster["notes"].get("backup", {}), {host["name"]: host["notes"] for host in cluster["hosts"]}
    failures = {
        host["name"]: _BLOCKED if failure["origin"] == "blocked" else failure["msg"]
        for host in cluster["hosts"]
        if (failure := host["failure"]) and not (plan and host["name"] in plan["left_out"])
    }
    sealed = {name: own["sealed"] for name, own in notes.items() if "sealed" in own}
    unsealed = {name: own["replaced"] for name, own in notes.items() if own.get("replaced") and plan}
    state = _state(plan, "finished" in notes[plan["founder"]], check_mode) if plan else "refused"

    lines = [f"Cluster {cluster['name']}: {_HEADLINES[state]}"]
    if backup:
        lines.append("  backup: {archive} ({datastore}, {version}, {time})".format_map(backup | backup["manifest"]))
    if plan:
        lines += _doings(plan, state, failures)
        lines += [f"  {name}: the replaced data is sealed in {archive}" for name, archive in sealed.items()]
        lines += [f"  {name}: replaced data is still there, unsealed: {', '.join(at)}" for name, at in unsealed.items()]
        lines += _loose_ends(plan, failures, cluster["notes"].get("nodes", []))
    for message in dict.fromkeys(failures.values()):
        names = ", ".join(name for name in failures if failures[name] == message)
        lines += [f"  {names}: FAILED", *(f"    {line}" for line in message.splitlines())]
    replaced = {name: folders[-1] for name, folders in unsealed.items()} | sealed
    result = Result(
        cluster=cluster["name"], state=state, path=backup.get("archive"), replaced=replaced, failed=failures
    )
    return Summary(lines + remarks(cluster), result)


def _state(plan: Plan, finished: bool, check_mode: bool) -> str:
    if plan["state"] == "done":
        return "already_restored"
    return "planned" if check_mode else "restored" if finished else "unfinished"


def _doings(plan: Plan, state: str, failed: Collection[str]) -> Iterator[str]:
    if state == "already_restored":
        began = plan["record"]["attempt"]
        yield f"  That began at {began}. To lose what has been written since, set restore_again to true."
    if state == "planned":
        data = "would take the backup's data" if plan["state"] == "new" else "has the data from an unfinished run"
        yield f"  {plan['founder']} {data}"
        if stopped := [name for name, part in plan["parts"].items() if part["stops"]]:
            yield f"  K3s would restart on {', '.join(stopped)}, and all pods there would be killed and start anew"
    swapped = [name for name, part in plan["parts"].items() if part["new_version"] and name not in failed]
    if swapped and state in ("planned", "restored"):
        yield f"  K3s {plan['version']} {'would be' if state == 'planned' else 'was'} installed on {', '.join(swapped)}"


def _loose_ends(plan: Plan, failed: Collection[str], nodes: Collection[str]) -> list[str]:
    outside = [name for name in plan["pending"] if name not in failed and name not in plan["parts"]]
    # If a guess matches no Node, then what looks like a stray may be that agent.
    strays = [name for name in nodes if name not in plan["node_names"]] if {*plan["guessed"]} <= {*nodes} else []
    notes = (
        (plan["left_out"], "left out: keep off until re-imaged, then run onboard or remove_nodes"),
        (plan["to_onboard"], "no K3s agent of ours there: run onboard"),
        (outside, "outside this run: run it again with them"),
        (strays, "in the backup but not in the inventory: `kubectl delete node` those that are gone"),
    )
    return [f"  {', '.join(names)}: {note}" for names, note in notes if names]
