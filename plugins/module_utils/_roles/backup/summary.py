"""What a backup run tells at its end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from . import certificates

_COLUMNS = ("name", "cluster", "taken", "expiring", "renewed", "failures")
_LOST: dict[str, Any] = {"failures": [{"msg": "The connection to it was lost.", "code": "unreachable"}]}


def summarise(
    hosts: Sequence[Sequence[Any]], stores: Sequence[Mapping[str, Any]], remaining: Sequence[str], check_mode: bool
) -> dict[str, Any]:
    """Each host is a row of `_COLUMNS`. Those that are not `remaining` dropped out of the play.

    `stores` are the results of the module backup_store.
    """
    outcomes = [dict(zip(_COLUMNS, row, strict=True)) | ({} if row[0] in remaining else _LOST) for row in hosts]
    clusters = {
        name: _cluster([host for host in outcomes if host["cluster"] == name])
        for name in sorted({host["cluster"] for host in outcomes})
    }
    lines = [line for name, cluster in clusters.items() for line in _lines(name, cluster, check_mode)]
    saved = [_store(result) for result in stores]
    lines += [_store_line(each, check_mode) for each in saved]
    told = {line.strip() for line in lines}
    lines += [f"  {note}" for note in dict.fromkeys(n for each in saved for n in each["notes"]) if note not in told]
    return {"clusters": clusters, "stores": saved, "lines": lines}


def _store(result: Mapping[str, Any]) -> dict[str, Any]:
    if "saved" in result:
        return {**result["saved"], "failed": None}
    failure = {"failed": result.get("msg") or "The module failed.", "code": result.get("code", "refused")}
    return {"location": result["item"] or None, "path": None, "notes": [], **failure}


def _store_line(store: Mapping[str, Any], check_mode: bool) -> str:
    if store["failed"]:
        return f"Store: FAILED. {store['failed']}"
    if not store["path"]:
        return f"Store: there is none at {store['location']}"
    return f"Store {store['location']}: {'would be ' * check_mode}saved to {store['path']}"


def _cluster(hosts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        "backup": next((host["taken"] for host in hosts if host["taken"]), None),
        "expiring": {host["name"]: host["expiring"] for host in hosts if host["expiring"]},
        "renewed": [host["name"] for host in hosts if host["renewed"]],
        "failed": {host["name"]: [each["msg"] for each in host["failures"]] for host in hosts if host["failures"]},
    }


def _lines(name: str, cluster: Mapping[str, Any], check_mode: bool) -> list[str]:
    was, taken = "would be" if check_mode else "were", cluster["backup"]
    headline = "no backup was taken"
    if taken:
        headline = f"{'would be ' * check_mode}backed up to {taken['path']} ({taken['datastore']}, {taken['version']})"
    notes = [*taken.get("notes", [])] if taken else []
    notes += [line for host, found in cluster["expiring"].items() for line in certificates.describe(host, found)]
    due = {host: {each["authority"] for each in found} for host, found in cluster["expiring"].items()}
    if cluster["renewed"]:
        notes.append(f"Certificates {was} renewed on {', '.join(cluster['renewed'])}.")
        notes.append("A kubeconfig keeps its old certificate: run onboard, which delivers a fresh one.")
    if any(False in kinds for host, kinds in due.items() if host not in cluster["renewed"]):
        notes.append("To renew certificates, set backup_renew_certificates to true.")
    if any(True in kinds for kinds in due.values()):
        notes.append("Certificate authorities are not renewed here: see `k3s certificate rotate-ca`.")
    for host, messages in cluster["failed"].items():
        notes += [f"{host}: FAILED", *(f"  {line}" for message in messages for line in message.splitlines())]
    return [f"Cluster {name}: {headline}", *(f"  {note}" for note in notes)]
