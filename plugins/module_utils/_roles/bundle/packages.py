"""The toolkit's and the driver's packages for one system, with all that a device may lack for them."""

from __future__ import annotations

import hashlib
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..._base.errors import Refused
from ..._gpu import cards, driver, fabric, sources, toolkit
from ..._node.facts.model import Distribution
from . import apt, systems
from .folder import Folder
from .request import BundleSpec

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def gather(folder: Folder, spec: BundleSpec, system: str, architecture: str) -> list[str]:
    """Returns what the repositories do not have, and a device can do without."""
    name = f"{system}-{architecture}"
    held = folder.manifest.packages.get(name, {})
    lines = [*spec.own_sources(system, architecture), *_nvidias_sources(spec, system, architecture)]
    branch = int(spec.driver_branch or driver.usual_branch(_distribution(system))) if spec.install_driver else None
    request: dict[str, Any] = {
        "sources": hashlib.sha256(repr(lines).encode()).hexdigest(),
        "extra": spec.extra_packages,
    }
    if not systems.is_jetson(system):
        request |= {"toolkit": spec.toolkit_version, "driver": branch and str(branch), "nvlink": fabric.FOR_NVLINK5[0]}
        request["kernels"] = sorted(
            {*spec.kernels_of(system, architecture), *held.get("request", {}).get("kernels", ())}
        )
    if held.get("request") == request and all(map(folder.has, (held["index"], *held["files"]))):
        return list(held["absent"])
    index = f"packages/{name}/Packages"
    if folder.check_mode:
        folder.added.append(index)
        return []

    with tempfile.TemporaryDirectory(dir=folder.work) as state:
        choice = _Choice(folder, f"packages/{name}", apt.Apt(Path(state), name, architecture, lines))
        # Newer libraries can need newer essential packages beside them.
        choice.take(["?essential", *spec.extra_packages])
        if systems.is_jetson(system):
            choice.take(toolkit.PACKAGES[:1])
        else:
            choice.take([f"{package}={spec.toolkit_version}" for package in toolkit.PACKAGES])
            if branch:
                _take_driver(choice, branch, request["kernels"])
    files = sorted(choice.files)
    text = "".join(apt.stanza(folder.path / file, folder.manifest.files[file]["sha256"]) for file in files)
    folder.put(index, lambda path: path.write_text(text, encoding="utf-8"))
    folder.manifest.packages[name] = {"request": request, "index": index, "files": files, "absent": choice.absent}
    folder.save()
    return choice.absent


class _Choice:
    def __init__(self, folder: Folder, place: str, resolver: apt.Apt) -> None:
        self.folder, self.place, self.apt = folder, place, resolver
        self.files: set[str] = set()
        self.absent: list[str] = []

    def take(self, names: Sequence[str], *, optional: bool = False) -> list[str]:
        try:
            debs = self.apt.resolve(names)
        except Refused:
            if not optional:
                raise
            self.absent += names
            return []
        files = [f"{self.place}/{deb.file}" for deb in debs]
        for file, deb in zip(files, debs, strict=True):
            if not self.folder.has(file) or self.folder.manifest.files[file]["sha256"] != deb.sha256:
                self.folder.put(file, deb.download)
        self.files.update(files)
        return files

    def file_of(self, package: str) -> str:
        return next(file for file in self.take([package]) if file.startswith(f"{self.place}/{package}_"))


def _take_driver(choice: _Choice, branch: int, kernels: Sequence[str]) -> None:
    """The two kinds of kernel module conflict, so each is resolved apart."""
    choice.apt.obey(choice.folder.path / choice.file_of(driver.pin_package(branch)))
    version = choice.file_of(driver.OPEN).split("_")[-2].partition("-")[0]
    if not version.startswith(f"{branch}."):
        raise Refused(
            f"The driver's repository offers {version} for branch {branch}. Check nvidia_toolkit_driver_repo_url."
        )
    if branch <= cards.LAST_BRANCH_WITH_PRE_TURING:
        choice.take([driver.CLOSED], optional=True)
    choice.take([f"{fabric.MANAGER}={version}-*"], optional=True)
    choice.take(fabric.FOR_NVLINK5, optional=True)
    for kernel in kernels:
        choice.take([f"linux-headers-{kernel}"], optional=True)


def _distribution(system: str) -> Distribution:
    name = re.sub(r"\d+$", "", system)
    return Distribution(id=name, version=system[len(name) :], family="debian")


def _nvidias_sources(spec: BundleSpec, system: str, architecture: str) -> list[str]:
    """A Jetson's toolkit is JetPack's own."""
    if systems.is_jetson(system):
        return []
    distribution = _distribution(system)
    found = [sources.toolkit_source(spec.repo_url, distribution)]
    if spec.install_driver:
        if not (source := sources.driver_source(spec.driver_repo_url, distribution, _MACHINES[architecture])):
            raise Refused(f"NVIDIA has no driver packages for {system}. Set nvidia_toolkit_install_driver to false.")
        found.append(source)
    return [f"deb [signed-by={source.key_url}] {source.url} /" for source in found]
