"""The parts of a bundle, each fetched unless the folder has it whole."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..._base.downloads import download
from ..._base.errors import InvalidInput
from ..._k3s import release
from ..._kube import helm
from ..addons import bundling
from ..addons.model import Chart, Manifests
from . import apt, charts, image_names, packages, skopeo, systems
from .devices import AMD_FPGA, EXTRA, JETSON, NVIDIA
from .folder import Folder
from .request import BundleSpec

_K3S_REMEDY = "Check k3s_version, bundle_k3s_versions, k3s_release_url and this machine's proxy."


@dataclass(frozen=True)
class Origins:
    release_url: str
    channel_url: str
    helm_url: str
    helm_version: str


def check_tools(spec: BundleSpec) -> None:
    if spec.accelerators or spec.extra_images:
        skopeo.require()
    if spec.kernels:
        apt.require()


def gather_k3s(folder: Folder, spec: BundleSpec, origins: Origins) -> None:
    with tempfile.TemporaryDirectory() as memos:
        releases = [release.resolve(version, origins.channel_url, Path(memos)) for version in spec.k3s_versions]
    for version in releases:
        for architecture in spec.architectures:
            *urls, checksums = release.urls(version, architecture, origins.release_url)
            binary, images = (
                folder.ensure(
                    f"k3s/{version}/{url.rpartition('/')[2]}", partial(download, url, checksums, remedy=_K3S_REMEDY)
                )
                for url in urls
            )
            folder.manifest.k3s.setdefault(version, {})[architecture] = {"binary": binary, "images": images}
            folder.save()


def gather_operators(folder: Folder, spec: BundleSpec, origins: Origins) -> list[str]:
    """Returns warnings."""
    warnings = []
    if wanted := {key: chart for key, chart in spec.charts.items() if key in spec.accelerators}:
        with tempfile.TemporaryDirectory() as scratch:
            program = _gather_helm(folder, spec, origins, Path(scratch, "helm"))
            for accelerator, chart in wanted.items():
                name = f"charts/{chart.name}-{_checked(chart.version, f'The version of {chart.name}')}.tgz"
                folder.ensure(name, partial(charts.pull, program, chart))
                # In check mode, which images a chart needs is not known until it and Helm are here.
                if folder.has(name) and program.exists():
                    images = charts.images_of(program, chart, folder.path / name)
                    if spec.cuda_image and accelerator in (NVIDIA, JETSON):
                        images.setdefault(spec.cuda_image, False)
                    warnings += _gather_images(folder, spec, accelerator, images)
                    folder.manifest.charts[chart.name] = {"version": chart.version, "file": name}
                    folder.save()
    if AMD_FPGA in spec.accelerators:
        images = image_names.images_in([spec.amd_plugin], "fpga_operator_amd_image")
        warnings += _gather_images(folder, spec, AMD_FPGA, images)
    if spec.extra_images:
        warnings += _gather_images(folder, spec, EXTRA, dict.fromkeys(spec.extra_images, True))
    return warnings + [
        f"A pod pulls {name} at every start unless its imagePullPolicy is IfNotPresent."
        for name in spec.extra_images
        if name.endswith(":latest")
    ]


def gather_addons(folder: Folder, spec: BundleSpec, origins: Origins, addons: Sequence[Chart | Manifests]) -> list[str]:
    """Returns warnings."""
    with tempfile.TemporaryDirectory() as scratch:
        program, warnings = Path(scratch, "helm"), list[str]()
        if any(isinstance(addon, Chart) for addon in addons):
            _gather_helm(folder, spec, origins, program)
        images = bundling.gather_charts(folder, addons, program, warnings)
    if images:
        skopeo.require()
    return warnings + _gather_images(folder, spec, "addons", images)


def gather_packages(folder: Folder, spec: BundleSpec) -> list[str]:
    """Returns warnings."""
    warnings = []
    for system, architecture in sorted(spec.kernels):
        if absent := packages.gather(folder, spec, system, architecture):
            warnings.append(
                f"The repositories of {system}-{architecture} have no {', '.join(absent)}. "
                "A device that needs one must have it installed already."
            )
        held = folder.manifest.packages.get(f"{system}-{architecture}")
        if held and spec.install_driver and not systems.is_jetson(system) and not held["request"].get("kernels"):
            warnings.append(
                f"The driver for {system}-{architecture} is built on the device, from its kernel's headers. "
                "Unless the devices have those, put what `uname -r` says on them in bundle_kernels."
            )
    if NVIDIA in spec.accelerators and all(map(systems.is_jetson, (system for system, _ in spec.kernels))):
        warnings.append("This run gathers no driver or toolkit. bundle_systems names the systems that need them.")
    return warnings


def _gather_helm(folder: Folder, spec: BundleSpec, origins: Origins, program: Path) -> Path:
    """This machine's too, which renders the charts."""
    version, remedy = _checked(origins.helm_version, "gpu_operator_helm_version"), "Check gpu_operator_helm_url."
    for platform in dict.fromkeys([helm.this_platform(), *spec.controllers]):
        url = helm.archive_url(origins.helm_url, version, platform)
        fetch = partial(download, url, f"{url}.sha256sum", remedy=remedy)
        folder.manifest.helm[platform] = folder.ensure(f"helm/{url.rpartition('/')[2]}", fetch)
    if folder.has(own := folder.manifest.helm[helm.this_platform()]):
        helm.unpack_program(folder.path / own, program)
    return program


def _gather_images(folder: Folder, spec: BundleSpec, group: str, images: Mapping[str, bool]) -> list[str]:
    """The group gets these images in place of those it had. One that stays keeps its other architectures."""
    entries, warnings = {}, []
    for name, every_node in images.items():
        wanted = spec.architectures if every_node else sorted(spec.accelerators[group])
        files = _gather_image(
            folder, name, wanted, folder.manifest.images.get(group, {}).get(name, {}).get("files", {})
        )
        entries[name] = {"every_node": every_node, "files": files}
        if absent := [architecture for architecture in wanted if not files[architecture]]:
            warnings.append(f"{name} is not built for {', '.join(absent)}.")
    folder.manifest.images[group] = entries
    return warnings


def _gather_image(
    folder: Folder, name: str, wanted: Collection[str], held: Mapping[str, str | None]
) -> dict[str, str | None]:
    """None stands for an architecture that the image is not built for."""
    files, built = dict(held), None
    for architecture in (each for each in wanted if files.get(each, "") is not None):
        files[architecture] = path = f"images/{architecture}/{image_names.file_stem(name)}.tar"
        if folder.has(path):
            continue
        if built is None:
            built = set(wanted) if folder.check_mode else skopeo.architectures_of(name)
        if architecture in built:
            folder.ensure(path, partial(skopeo.pull, name, architecture))
        else:
            files[architecture] = None
    return files


def _checked(version: str, title: str) -> str:
    """It becomes part of a file's name."""
    if not re.fullmatch(r"v?\d[\w.+-]*", version, re.ASCII):
        raise InvalidInput(f"{title} is {version!r}. Give one version, such as v1.2.3.")
    return version
