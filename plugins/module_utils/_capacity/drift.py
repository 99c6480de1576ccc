"""How a cluster's objects differ from those that the ledger wants. No I/O."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from .._base.dig import dig
from .._base.quantities import quantity
from .._kube import tenancy
from .._kube.objects import Difference, Manifest, title_of
from .._kube.tenancy import MANAGED_BY, OURS, TENANT_LABEL
from .cluster_state import ClusterState, Enforcement
from .devices import USUAL_GPUS, Devices, flavors_by_resource, pool_labels
from .ledger import Ledger
from .namespaces import KINDS, objects_for, objects_when_removed
from .priority_classes import classes_for

_OUR_LABELS = (tenancy.PROJECT_LABEL, TENANT_LABEL, tenancy.ENFORCED_LABEL)
_CONTENT = ("spec", "roleRef", "subjects", "value", "preemptionPolicy", "globalDefault")


@dataclass(frozen=True)
class Change:
    """`wanted` is None for an object that is to go, and `found` for one that is missing. A Node has only our labels."""

    wanted: Manifest | None
    found: Manifest | None

    @property
    def subject(self) -> Manifest:
        return self.wanted or self.found or {}

    @property
    def title(self) -> str:
        return title_of(self.subject)

    def sides(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Before and after, as far as the object is ours."""
        before = _our_part(self.found, self.wanted or {}) if self.found else {}
        return before, _our_part(self.wanted, self.wanted) if self.wanted else {}

    def is_due(self) -> bool:
        before, after = map(_comparable, self.sides())
        return bool(before != after)

    def difference(self) -> Difference:
        before, after = (yaml.dump(side, Dumper=_Dumper) if side else "" for side in self.sides())
        return self.title, before, after


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, _: object) -> bool:
        return True


def project_changes(project: str, ledger: Ledger, devices: Devices, state: ClusterState) -> list[Change]:
    """In the order to make them. Empty if the project is as the ledger wants it."""
    setting, quota = state.setting(project), ledger.quotas.get(project)
    found = {(it["kind"], it["metadata"]["name"]): it for it in state.objects.get(project, ())}
    if setting.namespace:
        found["Namespace", project] = setting.namespace
    if quota:
        wanted = objects_for(project, quota, devices, setting)
    elif is_open(setting.namespace) and (project in ledger.unsynced or setting.label(TENANT_LABEL)):
        wanted = objects_when_removed(project, devices, setting)
        # Its pods run on, and stay shut off as they were.
        found.pop(("NetworkPolicy", OURS), None)
    else:
        return []
    changes = [Change(it, found.pop((it["kind"], it["metadata"]["name"]), None)) for it in wanted]
    gone = [Change(None, it) for it in found.values() if is_ours(it)]
    # Members are unbound before anything else can fail, and limits are lifted after all else is in place.
    unbound = [each for each in gone if each.subject["kind"] == "RoleBinding" and setting.label(tenancy.PROJECT_LABEL)]
    return [*unbound, *(each for each in changes if each.is_due()), *(each for each in gone if each not in unbound)]


def shared_changes(ledger: Ledger, devices: Devices, found: Enforcement) -> list[Change]:
    """Of the priority classes and the nodes' labels. Nodes that have left the pool come first."""
    is_needed = any(quota.enforced for quota in ledger.quotas.values())
    labels: dict[str, dict[str, str]] = {name: {} for name in found.labelled if not devices.in_pool(name)} | {
        name: pool_labels(flavors_by_resource(node)) for name, node in sorted(devices.pool.items()) if is_needed
    }
    changes = [
        Change(_node(name, wanted), _node(name, found.labelled.get(name, {}))) for name, wanted in labels.items()
    ]
    changes += [
        Change(it, found.classes.get(it["metadata"]["name"])) for it in classes_for(ledger, devices, found.classes)
    ]
    return [each for each in changes if each.is_due()]


def by_hand(changes: Sequence[Change]) -> list[str]:
    """The titles of those that no change of the nodes or of the default class explains."""

    def models(change: Change) -> list[str | None]:
        return [dig(side, "metadata", "annotations", tenancy.GPUS) for side in change.sides()]

    have_moved = any(len(set(models(each))) > 1 for each in changes)

    def is_explained(change: Change) -> bool:
        if not (change.wanted and change.found):
            return (
                have_moved and change.subject["kind"] == "ResourceQuota" and change.subject["metadata"]["name"] != OURS
            )
        theirs = [
            it.get("fieldsV1") for it in change.found["metadata"].get("managedFields", ()) if it["manager"] != OURS
        ]
        is_touched = any(
            dig(it, "f:spec") or dig(it, "f:metadata", "f:annotations", f"f:{tenancy.GPUS}") for it in theirs
        )
        before, after = (_without_devices(_comparable(side)) for side in change.sides())
        return before == after and not is_touched

    return [each.title for each in changes if not is_explained(each)]


def _without_devices(part: dict[str, Any]) -> dict[str, Any]:
    notes = part["metadata"].pop("annotations", {})
    part["annotations"] = {key: it for key, it in notes.items() if key not in (tenancy.GPUS, tenancy.DEFAULT_CLASS)}
    if part["kind"] == "ResourceQuota":
        hard = part["spec"]["hard"]
        part["spec"]["hard"] = {key: it for key, it in hard.items() if not (key.startswith("requests.") and "/" in key)}
        part["usual"] = [name for name in USUAL_GPUS if f"requests.{name}" in hard]
        if part["metadata"]["name"] != OURS:
            part["spec"].pop("scopeSelector", None)
    return part


def is_open(namespace: Manifest | None) -> bool:
    return bool(namespace and "deletionTimestamp" not in namespace["metadata"])


def is_ours(found: Manifest) -> bool:
    """Of a project's objects."""
    name, labels = found["metadata"]["name"], found["metadata"].get("labels", {})
    is_marked = (
        found["kind"] == "ResourceQuota" and name.startswith(f"{OURS}-") and MANAGED_BY.items() <= labels.items()
    )
    return is_marked or name in KINDS[found["kind"]][1]


def _node(name: str, labels: Mapping[str, str]) -> Manifest:
    ours = {key: value for key, value in labels.items() if tenancy.is_pool_label(key)}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": ours}}


def _our_part(found: Manifest, wanted: Manifest) -> dict[str, Any]:
    """Without the labels, annotations and limits that others have added."""
    metadata, keys = found["metadata"], {*_OUR_LABELS, *(dig(wanted, "metadata", "labels") or ())}
    parts = {
        "labels": {key: it for key, it in metadata.get("labels", {}).items() if key in keys or found["kind"] == "Node"},
        "annotations": {key: it for key, it in metadata.get("annotations", {}).items() if key in tenancy.TERMS},
    }
    part = {
        "kind": found["kind"],
        "metadata": {"name": metadata["name"], **{name: each for name, each in parts.items() if each}},
        **{key: found[key] for key in _CONTENT if key in found and found["kind"] != "Namespace"},
    }
    if found["kind"] == "ResourceQuota" and wanted:
        limits = {*wanted["spec"]["hard"], *_applied_limits(found)}
        part["spec"] = {
            **found["spec"],
            "hard": {k: n for k, n in found["spec"].get("hard", {}).items() if k in limits},
        }
    return part


def _applied_limits(quota: Manifest) -> list[str]:
    ours = (each for each in quota["metadata"].get("managedFields", ()) if each.get("manager") == OURS)
    return [key.removeprefix("f:") for each in ours for key in dig(each, "fieldsV1", "f:spec", "f:hard") or ()]


def _comparable(value: Any, key: str = "") -> Any:
    """The server writes 0.5 as 500m."""
    if isinstance(value, dict) and key in ("hard", "defaultRequest"):
        return {name: quantity(text) for name, text in value.items()}
    if isinstance(value, dict):
        return {name: _comparable(item, name) for name, item in value.items()}
    return [_comparable(item) for item in value] if isinstance(value, list) else value
