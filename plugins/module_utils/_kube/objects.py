"""Making objects on a cluster as their manifests say, and telling what that changes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import yaml

from .._base.errors import NotFound
from .client import Client

Manifest = Mapping[str, Any]
# (title, before, after)
Difference = tuple[str, str, str]
_DRY_RUN = {"dryRun": "All"}


def path_of(manifest: Manifest) -> str:
    metadata = manifest["metadata"]
    collection = collection_of(manifest["apiVersion"], manifest["kind"], metadata.get("namespace"))
    return f"{collection}/{quote(metadata['name'], safe='')}"


def collection_of(version: str, kind: str, namespace: str | None = None) -> str:
    word = kind.lower()
    plural = f"{word[:-1]}ies" if word.endswith("y") else f"{word}es" if word.endswith("s") else f"{word}s"
    within = "" if namespace is None else f"/namespaces/{namespace}"
    return f"/{'apis' if '/' in version else 'api'}/{version}{within}/{plural}"


def converge(client: Client, wanted: Iterable[Manifest], unwanted: Iterable[Manifest], dry: bool) -> list[Difference]:
    """Apply and delete, in that order. With `dry`, the server checks each request and stores nothing."""
    query = _DRY_RUN if dry else {}
    differences = []
    imagined: set[str] = set()
    for manifest in wanted:
        metadata = manifest["metadata"]
        if metadata.get("namespace") in imagined:
            # The server cannot check what goes into a namespace that does not exist yet.
            before, after = None, manifest
        else:
            before, after = client.find(path_of(manifest)), client.apply(path_of(manifest), manifest, **query)
        if dry and not before and manifest["kind"] == "Namespace":
            imagined.add(metadata["name"])
        differences.append((title_of(manifest), _shown(before), _shown(after)))
    for manifest in unwanted:
        if before := client.find(path_of(manifest)):
            with suppress(NotFound):
                client.delete(path_of(manifest), **query)
            differences.append((title_of(manifest), _shown(before), ""))
    return [(title, before, after) for title, before, after in differences if before != after]


def title_of(manifest: Manifest) -> str:
    metadata = manifest["metadata"]
    return "/".join(filter(None, (manifest["kind"], metadata.get("namespace"), metadata["name"])))


def _shown(manifest: Manifest | None) -> str:
    if not manifest:
        return ""
    metadata = {key: value for key, value in manifest["metadata"].items() if key in ("name", "labels", "annotations")}
    return yaml.safe_dump({**{key: value for key, value in manifest.items() if key != "status"}, "metadata": metadata})
