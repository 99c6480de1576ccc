"""Fetching and rendering charts with Helm."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from . import image_names, programs


@dataclass(frozen=True)
class Chart:
    """`source` is a name in `repo`, or without one the URL of an archive."""

    name: str
    version: str
    values: Mapping[str, Any]
    source: str = ""
    repo: str | None = None


def chart_of(release: Mapping[str, Any]) -> Chart:
    """From a release as the roles give it to Helm."""
    name = release["name"]
    return Chart(name, str(release["version"]).strip(), release["chart_values"], name, release.get("repo"))


def pull(helm: Path, chart: Chart, dest: Path) -> None:
    with tempfile.TemporaryDirectory(dir=dest.parent) as scratch:
        where = [f"--repo={chart.repo}", f"--version={chart.version}"] if chart.repo else []
        programs.run(
            [helm, "pull", *where, f"--destination={scratch}", "--", chart.source],
            f"The chart {chart.name} {chart.version} was not fetched",
            "Check its version, its repository and this machine's proxy.",
            env=os.environ | {"HELM_REPOSITORY_CACHE": f"{scratch}/cache"},
        )
        next(Path(scratch).glob("*.tgz")).replace(dest)


def images_of(helm: Path, chart: Chart, archive: Path) -> dict[str, bool]:
    where = f"The chart {chart.name} {chart.version}"
    rendered = programs.run(
        [helm, "template", chart.name, archive, f"--namespace={chart.name}", "--skip-tests", "--values=-"],
        f"{where} does not render",
        "Check the values that it is given.",
        stdin=yaml.safe_dump(dict(chart.values)),
    )
    return image_names.images_in(yaml.safe_load_all(rendered), where)
