"""Splits a YAML or JSON file into Kubernetes-style objects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._base.names import folded
from .._providers.findings import Findings, Place
from .yaml_documents import read_documents


def read_manifests(text: str, file: str, findings: Findings) -> Iterator[tuple[Place, str, dict[str, Any]]]:
    """Each object with its kind in lower case. Lists, such as `kubectl get -o yaml` prints, are opened."""
    for place, document in read_documents(text, file, findings):
        if isinstance(document, str):
            findings.unreadable(place, "is plain text, not a manifest. Write `field: value`, or start comments with #.")
            continue
        kind = _kind(document)
        items = lookup(document, "items") if kind.endswith("list") else document
        if not isinstance(items, list):
            yield place, kind, document
            continue
        for number, item in enumerate(items, 1):
            if isinstance(item, dict):
                yield Place(file, f"{place.part}, item {number}"), _kind(item) or kind.removesuffix("list"), item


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
