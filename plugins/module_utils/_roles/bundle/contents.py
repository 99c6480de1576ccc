"""A bundle's manifest, and its files once they have matched their checksums."""

from __future__ import annotations

import fcntl
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..._base.downloads import sha256_of
from ..._base.errors import InvalidInput, NotFound, Refused
from ..._input.variables import is_release

FORMAT = 1
MANIFEST = "manifest.json"
_LARGEST_MANIFEST = 32 << 20
_PART = r"\w[\w.+~%@-]*"
_PATH = re.compile(rf"(k3s|helm|charts|images|packages|models)(/{_PART})+", re.ASCII)
_RELEASE = re.compile(r"v1\.(\d+)\.(\d+)(?:-rc(\d+))?\+k3s(\d+)")
_MODEL = re.compile(r"[a-z0-9][a-z0-9./_-]*@sha256:[0-9a-f]{64}")
_OF_A_MODEL = {"model", "revision", "license", "origin"}
_COPY_AGAIN = "Copy it again, or run the bundle playbook, which replaces it."


@dataclass
class Manifest:
    """The role's argument spec describes each part. Files are named by their path in the bundle."""

    k3s: dict[str, dict[str, dict[str, str]]] = field(default_factory=dict)
    helm: dict[str, str] = field(default_factory=dict)
    charts: dict[str, dict[str, str]] = field(default_factory=dict)
    images: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    packages: dict[str, dict[str, Any]] = field(default_factory=dict)
    files: dict[str, dict[str, Any]] = field(default_factory=dict)
    models: dict[str, dict[str, Any]] = field(default_factory=dict)

    def text(self) -> str:
        """Without models, it is one that earlier releases read too."""
        parts = {name: part for name, part in asdict(self).items() if part or name != "models"}
        return json.dumps({"format": FORMAT, **parts}, indent=1, sort_keys=True) + "\n"

    def in_use(self) -> Iterator[str]:
        for builds in self.k3s.values():
            yield from (build[part] for build in builds.values() for part in ("binary", "images"))
        yield from self.helm.values()
        yield from (chart["file"] for chart in self.charts.values())
        for images in self.images.values():
            yield from (path for image in images.values() for path in image["files"].values() if path)
        for packages in self.packages.values():
            yield from (packages["index"], *packages["files"])
        yield from (model["file"] for model in self.models.values())


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise NotFound(f"{folder} is no bundle: it has no {MANIFEST}. Name the folder that the bundle playbook filled.")
    damaged = InvalidInput(f"{path} is damaged. Copy the bundle again, or gather it into a new folder.")
    if path.stat().st_size > _LARGEST_MANIFEST:
        raise damaged
    try:
        parts = json.loads(path.read_bytes())
        if (found := int(parts.pop("format"))) != FORMAT:
            raise InvalidInput(
                f"The bundle {folder} has format {found}, and this release of the collection reads format {FORMAT}. "
                "Use the same release of the collection on both machines."
            )
        manifest = Manifest(**parts)
        whole = _is_whole(manifest)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        whole = False
    if not whole:
        raise damaged
    return manifest


def _is_whole(manifest: Manifest) -> bool:
    return (
        all(
            _PATH.fullmatch(path) and re.fullmatch("[0-9a-f]{64}", file["sha256"]) and file["size"] >= 0
            for path, file in manifest.files.items()
        )
        and all(map(_RELEASE.fullmatch, manifest.k3s))
        and all(chart["version"] for chart in manifest.charts.values())
        and all(
            _MODEL.fullmatch(model["image"]) and model["size"] >= 0 and model.keys() >= _OF_A_MODEL
            for model in manifest.models.values()
        )
        and manifest.files.keys() >= set(manifest.in_use())
    )


def release_order(release: str) -> tuple[float, ...]:
    """A release candidate comes before its release."""
    return tuple(float(number or "inf") for number in _RELEASE.findall(release)[0])


class Bundle:
    """`run_directory` remembers what has been verified, so that a run reads each file once for all its hosts."""

    def __init__(self, folder: Path, run_directory: Path | None = None) -> None:
        self.folder, self.manifest, self._run_directory = folder, read_manifest(folder), run_directory

    def lacks(self, what: str, has: Collection[str], variable: str) -> NotFound:
        others = f" It has {', '.join(sorted(has))}." if has else ""
        return NotFound(f"The bundle {self.folder} lacks {what}.{others} Run the bundle playbook with {variable}.")

    def release(self, version: str) -> str:
        """A channel means the newest release here, and one such as v1.34 the newest of that minor."""
        if is_release(version):
            fitting = [release for release in self.manifest.k3s if release == version]
        else:
            prefix = version.partition("-")[0] + "." if version.startswith("v") else "v"
            fitting = [release for release in self.manifest.k3s if release.startswith(prefix)]
        if not fitting:
            raise self.lacks(f"K3s {version}", self.manifest.k3s, "it in bundle_k3s_versions")
        return max(fitting, key=release_order)

    def build(self, release: str, architecture: str) -> dict[str, str]:
        """Its `binary` and its `images`."""
        builds = self.manifest.k3s[release]
        if architecture not in builds:
            raise self.lacks(f"K3s {release} for {architecture}", builds, f"{architecture} in bundle_architectures")
        return builds[architecture]

    def verified(self, name: str) -> Path:
        path, expected = self.folder / name, self.manifest.files[name]["sha256"]
        if not path.is_file():
            raise NotFound(f"{path} is missing from the bundle. {_COPY_AGAIN}")
        if self._checksum(path, expected) != expected:
            raise Refused(f"{path} does not match its checksum, and was not used. {_COPY_AGAIN}")
        return path

    def _checksum(self, path: Path, expected: str) -> str:
        if not self._run_directory:
            return sha256_of(path)
        status = path.stat()
        with (self._run_directory / f"bundle-{expected}-{status.st_ino}-{status.st_ctime_ns}").open("a+") as memo:
            fcntl.flock(memo, fcntl.LOCK_EX)
            memo.seek(0)
            if not (checksum := memo.read()):
                memo.write(checksum := sha256_of(path))
        return checksum
