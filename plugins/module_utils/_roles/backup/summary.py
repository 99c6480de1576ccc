"""What a backup run tells at its end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

from ..._base.findings import Finding
from ..site.failures import Failure
from ..site.state import ClusterOutcome, HostOutcome
from . import certificates
from .model import Expiring, Taken

_NOT_RENEWED = Finding(
    "certificates", "they were not renewed, because the renewal failed on a server", "Mend that and run again."
)
_NOTHING = Finding(
    "store", "nothing was backed up", "Give an inventory with -i, or check ACCELFLEET_STORE.", code="not_found"
)


class ClusterResult(TypedDict):
    backup: Taken | None
    expiring: dict[str, list[Expiring]]
    renewed: list[str]
    failed: dict[str, list[str]]


class StoreResult(TypedDict):
    location: str | None
    path: str | None
    notes: list[str]
    failed: str | None
    code: NotRequired[str]


@dataclass(frozen=True)
class Summary:
    """`failures` has each host's last, and `findings` fail the whole run."""

    clusters: dict[str, ClusterResult]
    stores: list[StoreResult]
    lines: list[str]
    failures: dict[str, Failure]
    findings: list[Finding]


def summarise(clusters: Sequence[ClusterOutcome], stores: Sequence[Mapping[str, Any]], check_mode: bool) -> Summary:
    """`stores` are the results of the module backup_store."""
    failures = {host["name"]: _failures(host, check_mode) for cluster in clusters for host in cluster["hosts"]}
    results = {cluster["name"]: _cluster(cluster, failures) for cluster in clusters}
    saved = [_store(result) for result in stores]
    # The key seals every backup, so what is noted of it stands once, at the end.
    of_the_key = dict.fromkeys(note for each in saved for note in each["notes"])
    lines = [line for name, result in results.items() for line in _lines(name, result, check_mode)]
    lines = [line for line in lines if line.strip() not in of_the_key]
    lines += [_store_line(each, check_mode) for each in saved]
    lines += [f"  {note}" for note in of_the_key]
    unsaved = [
        Finding("store", "it was not saved, see the summary above", "", code=each["code"])
        for each in saved
        if each["failed"]
    ]
    if not clusters:
        lines.append("No cluster was backed up, as there is no inventory. For those that onboard made, add -i.")
        unsaved += [] if any(each["path"] for each in saved) else [_NOTHING]
    return Summary(results, saved, lines, {host: found[-1] for host, found in failures.items() if found}, unsaved[:1])


def _failures(host: HostOutcome, check_mode: bool) -> list[Failure]:
    notes, failure = host["notes"], host["failure"]
    urgent = None if check_mode and notes.get("renewed") else certificates.urgent(notes.get("expiring", []))
    no_backup = Failure(**notes["no_backup"]) if "no_backup" in notes else None
    own = Failure(**failure) if failure else None
    if own and own.origin == "blocked":
        own = Failure(str(_NOT_RENEWED), own.code)
    # In the order in which they came: a host whose certificates were read can only have failed since.
    return [each for each in ((urgent, no_backup, own) if "expiring" in notes else (own, no_backup)) if each]


def _store(result: Mapping[str, Any]) -> StoreResult:
    if saved := result.get("saved"):
        return {"location": saved["location"], "path": saved["path"], "notes": saved["notes"], "failed": None}
    message, code = result.get("msg") or "The module failed.", result.get("code", "refused")
    return {"location": result["item"] or None, "path": None, "notes": [], "failed": message, "code": code}


def _store_line(store: StoreResult, check_mode: bool) -> str:
    if store["failed"]:
        return f"Store: FAILED. {store['failed']}"
    if not store["path"]:
        return f"Store: there is none at {store['location']}"
    return f"Store {store['location']}: {'would be ' * check_mode}saved to {store['path']}"


def _cluster(cluster: ClusterOutcome, failures: Mapping[str, Sequence[Failure]]) -> ClusterResult:
    notes = {host["name"]: host["notes"] for host in cluster["hosts"]}
    return {
        "backup": cluster["notes"].get("backup"),
        "expiring": {host: own["expiring"] for host, own in notes.items() if own.get("expiring")},
        "renewed": [host for host, own in notes.items() if own.get("renewed")],
        "failed": {host: [each.msg for each in failures[host]] for host in notes if failures[host]},
    }


def _lines(name: str, cluster: ClusterResult, check_mode: bool) -> list[str]:
    was, taken = "would be" if check_mode else "were", cluster["backup"]
    headline = "no backup was taken"
    if taken:
        headline = f"{'would be ' * check_mode}backed up to {taken['path']} ({taken['datastore']}, {taken['version']})"
    notes = [*taken["notes"]] if taken else []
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
