"""Splits a YAML or JSON file into Kubernetes-style objects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .._base.names import folded
from .ciphertext import problem_of
from .fields import Rule
from .locations import Findings, Place
from .yaml_documents import parse_documents

PREFIX = "accelfleet.io/"
ENVELOPE: dict[str, Rule] = dict.fromkeys(("apiVersion", "kind", "status"))
UNUSED_METADATA: dict[str, Rule] = dict.fromkeys(
    (
        *("namespace", "labels", "annotations", "uid", "resourceVersion", "generation", "generateName", "selfLink"),
        *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
        *("finalizers", "ownerReferences", "managedFields"),
    )
)

Manifest = tuple[Place, str, dict[str, Any]]


def read_manifests(text: str, file: str, findings: Findings) -> Iterator[Manifest]:
    """Their values are not yet checked for ciphertext and tags."""
    return manifests_in(parse_documents(text, file, findings), findings)


def manifests_in(documents: Iterable[tuple[Place, Any]], findings: Findings) -> Iterator[Manifest]:
    """Each object with its kind in lower case. Lists, such as `kubectl get -o yaml` prints, are opened."""
    for place, document in documents:
        if isinstance(document, str):
            plain = "is plain text, not a manifest. Write `field: value`, or start comments with #."
            findings.unreadable(place, problem_of(document) or plain)
            continue
        kind = _kind(document)
        items = lookup(document, "items") if kind.endswith("list") else document
        if problem := problem_of(items):
            findings.unreadable(place, f"items {problem}")
        if not isinstance(items, list):
            yield place, kind, document
            continue
        for number, item in enumerate(items, 1):
            if isinstance(item, dict):
                part = f"{place.part}, item {number}".removeprefix(", ")
                yield Place(place.file, part), _kind(item) or kind.removesuffix("list"), item
            elif problem := problem_of(item):
                findings.unreadable(place, f"item {number} {problem}")


def lookup(data: Any, *path: str) -> Any:
    """The value at `path` in any spelling, or None."""
    for name in path:
        if not isinstance(data, dict):
            return None
        if name in data:
            data = data[name]
        else:
            data = next((value for key, value in data.items() if folded(key) == folded(name)), None)
    return data


def _kind(document: Any) -> str:
    kind = lookup(document, "kind")
    return kind.strip().lower() if isinstance(kind, str) else ""
