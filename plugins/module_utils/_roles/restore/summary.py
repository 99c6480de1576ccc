"""What a restore tells at its end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any


def summarise(
    cluster: str,
    backup: Mapping[str, Any],
    plan: Mapping[str, Any],
    hosts: Sequence[Sequence[Any]],
    remaining: Sequence[str],
    strays: Sequence[str],
    finished: bool,
    check_mode: bool,
) -> dict[str, Any]:
    """`hosts` has each one's name and failure, and its replaced data: the folders there, and the archive here.

    `plan` is empty if it was refused.
    Hosts that are not `remaining` dropped out of the play, and `strays` are Nodes that the inventory lacks.
    """
    failures = {
        name: failure.get("msg", "The connection to it was lost.")
        for name, failure, *_ in hosts
        if (failure or name not in remaining) and name not in plan.get("left_out", [])
    }
    sealed = {name: archive for name, _, _, archive in hosts if archive}
    aside = {name: folders for name, _, folders, _ in hosts if folders and plan}
    state = _state(plan, finished, check_mode)
    lines = [f"Cluster {cluster}: {_HEADLINES[state]}"]
    if backup:
        manifest = backup["manifest"]
        lines.append(
            f"  backup: {backup['archive']} ({manifest['datastore']}, {manifest['version']}, {manifest['time']})"
        )
    if state == "already_restored":
        lines.append(
            f"  That began at {plan['attempt']}. To lose what has been written since, set restore_again to true."
        )
    if state == "planned":
        lines += _intentions(plan)
    swapped = [name for name, task in plan.get("tasks", {}).items() if task["installs"] and name not in failures]
    if swapped and state in ("planned", "restored"):
        lines.append(f"  K3s {plan['version']} {'would be' if check_mode else 'was'} installed on {', '.join(swapped)}")
    lines += [f"  {name}: the replaced data is sealed in {archive}" for name, archive in sealed.items()]
    lines += [f"  {name}: replaced data is still there, unsealed: {', '.join(each)}" for name, each in aside.items()]
    if plan:
        known = {task["node_name"] for task in plan["tasks"].values()}
        lines += _loose_ends(plan, {*failures, *plan["tasks"]}, [name for name in strays if name not in known])
    for message in dict.fromkeys(failures.values()):
        names = ", ".join(name for name in failures if failures[name] == message)
        lines += [f"  {names}: FAILED", *(f"    {line}" for line in message.splitlines())]
    replaced = {name: folders[-1] for name, folders in aside.items()} | sealed
    result = {
        "cluster": cluster,
        "state": state,
        "path": backup.get("archive"),
        "replaced": replaced,
        "failed": failures,
    }
    return {"lines": lines, "result": result}


_HEADLINES = {
    "refused": "not restored, and nothing was changed",
    "planned": "would be restored",
    "unfinished": "the restore is not finished. Mend what failed, and run it again",
    "restored": "restored",
    "already_restored": "already restored from this backup, so its data was left alone",
}


def _state(plan: Mapping[str, Any], finished: bool, check_mode: bool) -> str:
    if not plan:
        return "refused"
    if plan["state"] == "done":
        return "already_restored"
    return "planned" if check_mode else "restored" if finished else "unfinished"


def _intentions(plan: Mapping[str, Any]) -> list[str]:
    stopped = [name for phase in plan["phases"] if phase["name"] == "stop" for name in phase["hosts"]]
    data = "would take the backup's data" if plan["state"] == "new" else "has the data from an unfinished run"
    return [
        f"  {plan['founder']} {data}",
        *[f"  K3s would restart on {', '.join(stopped)}"] * bool(stopped),
    ]


def _loose_ends(plan: Mapping[str, Any], told: set[str], strays: Sequence[str]) -> list[str]:
    notes = (
        (plan["left_out"], "left out: keep off until re-imaged, then run onboard or remove_nodes"),
        (plan["to_onboard"], "no K3s agent of ours there: run onboard"),
        ([name for name in plan["pending"] if name not in told], "outside this run: run it again with them"),
        (strays, "in the backup but not in the inventory: `kubectl delete node` those that are gone"),
    )
    return [f"  {', '.join(names)}: {note}" for names, note in notes if names]
