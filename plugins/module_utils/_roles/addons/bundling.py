"""Putting the add-ons' charts and images into a bundle."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..._base.errors import InvalidInput, NotFound
from ..._kube.helm_commands import Helm, Source
from ..._kube.objects import Manifest
from ..bundle import image_names
from ..bundle.folder import Folder
from . import documents
from .archives import IN_BUNDLE, name_of
from .hiding import Hider
from .model import Addon, Chart, Manifests


def gather_charts(
    folder: Folder, addons: Sequence[Chart | Manifests], program: Path, warnings: list[str]
) -> dict[str, bool]:
    """In place of those that it had. Returns the images, each for every node. A local chart stays where it is."""
    images, charts, seen = dict[str, bool](), {}, set()
    for addon in addons:
        if isinstance(addon, Manifests):
            warnings += _check_models(folder, addon, addon.objects)
            images |= _images(addon, addon.objects)
            continue
        # Most sites have the same.
        if (same := repr((addon.name, addon.namespace, addon.source, addon.values, addon.images_in_bundle))) in seen:
            continue
        seen.add(same)
        hide = Hider()
        hide.learn(addon.values, addon.show_values)
        helm, source = Helm(program, hide=hide), addon.source
        if isinstance(source, Source):
            if not source.version and not source.chart.startswith("http"):
                raise InvalidInput(f"The chart {addon.name} has no version, which a bundle needs. Give one.")
            hide.learn({"password": source.password})
            file = folder.ensure(f"charts/{IN_BUNDLE}{name_of(source)}.tgz", partial(helm.pull, source))
            if not folder.has(file):
                continue
            charts[IN_BUNDLE + name_of(source)] = {"version": source.version or "as its URL has it", "file": file}
            source = folder.path / file
        # In check mode, Helm may not be here yet.
        if program.exists() and addon.images_in_bundle:
            rendered = documents.of_helm(helm.render(addon.name, addon.namespace, source, addon.values))
            warnings += _check_models(folder, addon, rendered)
            images |= _images(addon, rendered)
    others = {name: chart for name, chart in folder.manifest.charts.items() if not name.startswith(IN_BUNDLE)}
    folder.manifest.charts = others | charts
    return dict.fromkeys(images, True)


def _check_models(folder: Folder, addon: Addon, objects: Sequence[Manifest]) -> list[str]:
    """Such an image can come from nowhere else. Check mode has fetched no model, so it can only warn."""
    held = {each["image"].partition("@")[0]: each["image"] for each in folder.manifest.models.values()}
    named = image_names.models_in(list(objects) if addon.images_in_bundle else [])
    if not (lacking := sorted({*named} - {*held.values()})):
        return []
    said = f"The {addon.kind} {addon.name} needs {lacking[0]}, which is not in this bundle"
    if folder.check_mode:
        return [f"{said}. The run will fail, unless bundle_models brings it."]
    if other := held.get(re.split("[:@]", lacking[0])[0]):
        raise NotFound(f"{said}. That has {other}. Name this digest, or give the right revision in bundle_models.")
    raise NotFound(f"{said}. Add the model to bundle_models or, for a site with a registry, name its image there.")


def _images(addon: Addon, objects: Sequence[Manifest]) -> dict[str, bool]:
    try:
        return image_names.images_in(objects if addon.images_in_bundle else (), f"The {addon.kind} {addon.name}")
    except InvalidInput as error:
        raise InvalidInput(f"{error} If the site has a registry for it, give it `images_in_bundle: false`.") from None
