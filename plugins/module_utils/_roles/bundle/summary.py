"""What the bundle playbook says at its end."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..._base.names import some_of
from ..._base.progress import size_in_words
from .contents import Manifest, release_order

Result = Mapping[str, Any]
_MOST_NAMED = 10


def contents(folder: Path, manifest: Manifest) -> list[str]:
    lines = [
        f"K3s {version} for {_listed(manifest.k3s[version])}" for version in sorted(manifest.k3s, key=release_order)
    ]
    lines += [f"Helm for {_listed(manifest.helm)}"] * bool(manifest.helm)
    lines += [f"chart {name} {chart['version']}" for name, chart in sorted(manifest.charts.items())]
    for group, images in sorted(manifest.images.items()):
        for name, image in sorted(images.items()):
            built = _listed(filter(image["files"].get, image["files"])) or "no architecture"
            lines.append(f"image {name} for {built}, on {'all' if image.get('every_node') else group} nodes")
    lines += [f"{len(each['files'])} packages for {name}" for name, each in sorted(manifest.packages.items())]
    for _, model in sorted(manifest.models.items()):
        about = (model["revision"] and model["revision"][:12], size_in_words(model["size"]), model["license"])
        lines += [f"model {model['model']} ({', '.join(filter(None, about))})", f"  as {model['image']}"]
    size = sum(file["size"] for file in manifest.files.values()) / (1 << 20)
    return [f"Bundle {folder}: {len(manifest.files)} files, {size:,.0f} MiB", *(f"  {line}" for line in lines)]


def summarise(path: str, parts: Sequence[Result], pushes: Sequence[Result], check_mode: bool) -> dict[str, Any]:
    added, removed = ([name for part in parts for name in part[key]] for key in ("added", "removed"))
    lines = []
    # Models first, since a new release of a driver removes hundreds of packages.
    removed.sort(key=lambda name: not name.startswith("models/"))
    if parts and check_mode:
        lines += [f"Would fetch into {path}:", *(f"  {name}" for name in added or ["nothing"])]
        lines += [f"Would remove {some_of(removed, _MOST_NAMED)}"] * bool(removed)
    elif parts:
        lines += [*parts[-1]["lines"], f"Files fetched: {len(added)}. Files removed: {len(removed)}."]
        lines += [f"  removed {some_of(removed, _MOST_NAMED)}"] * bool(removed)
        lines.append("Copy the folder to the site's controller, and set k3s_bundle to it there.")
    for push in pushes:
        count = f"{len(push['pushed'])} of {len(push['images'])} images {'would be' if check_mode else 'were'} pushed"
        lines.append(f"{push['item']}: {count}. Nodes pull them with this in k3s_registries, beside the pull account:")
        lines.append(f"  mirrors: {json.dumps(push['mirrors'])}")
    results = {
        "path": path,
        "releases": parts[0]["releases"] if parts else {},
        "models": parts[-1]["models"] if parts else {},
        "added": added,
        "removed": removed,
        "pushed": {push["item"]: push["pushed"] for push in pushes},
    }
    return {"lines": lines or ["Nothing to do: bundle_gather is off and bundle_push_to is empty."], "results": results}


def _listed(names: Any) -> str:
    return ", ".join(sorted(names))
