"""What a bundle is to hold, from the variables and from the devices that answered."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.findings import Finding
from ..._base.names import shown, suggestion
from ..._fpga import settings as fpga_settings
from ..._gpu import toolkit
from ..._input import variables as settings
from . import image_names, systems
from .charts import Chart, chart_of
from .devices import ACCELERATORS, AMD_FPGA, ARCHITECTURES, CHARTS, INACCEL, JETSON, NVIDIA, Device

_RUNS_ON = {NVIDIA: {"amd64", "arm64"}, JETSON: {"arm64"}, AMD_FPGA: {"amd64"}, INACCEL: {"amd64"}}
_LONGEST_LIST = 2000
_PACKAGE = r"[a-z0-9][a-z0-9.+-]+(=[\w.+~:*-]+)?"


@dataclass
class BundleSpec:
    """`accelerators` has the architectures of the nodes with each, and `kernels` is by system and architecture."""

    k3s_versions: list[str]
    architectures: list[str]
    accelerators: dict[str, set[str]]
    kernels: dict[tuple[str, str], set[str]]
    controllers: list[str]
    charts: dict[str, Chart]
    amd_plugin: Mapping[str, Any]
    # What verify runs CUDA in, on nodes with a GPU.
    cuda_image: str | None
    extra_images: list[str]
    extra_packages: list[str]
    apt_sources: dict[str, list[str]]
    toolkit_version: str
    install_driver: bool
    # None for each system's usual one.
    driver_branch: str | None
    repo_url: str
    driver_repo_url: str
    warnings: list[str] = field(default_factory=list)

    def own_sources(self, system: str, architecture: str) -> list[str]:
        return self.apt_sources.get(system) or systems.own_sources(system, architecture)

    def kernels_of(self, system: str, architecture: str) -> set[str]:
        return self.kernels[system, architecture]


def read(variables: Mapping[str, Any], devices: Sequence[Device]) -> BundleSpec:
    """`variables` are the role's without their prefix, and under `toolkit`, `charts` and `fpga` the other roles'."""
    devices = [device for device in devices if device.architecture in ARCHITECTURES]
    given = [ARCHITECTURES[name] for name in _choices(variables, "architectures", ARCHITECTURES)]
    architectures = sorted({*given, *(device.architecture for device in devices)})
    if not architectures:
        raise InvalidInput(
            "No device told its architecture. Set bundle_architectures, such as amd64,arm64, or give an inventory "
            "whose devices this machine reaches."
        )
    request = toolkit.Request(enabled=True, allow_reboot=False, **variables["toolkit"])
    _raise(toolkit.check_request(request))
    fpga = fpga_settings.read(variables["fpga"])
    charts = {key: chart_of(release) for key, release in variables["charts"].items()}
    charts[INACCEL] = Chart(
        CHARTS[INACCEL], fpga.chart_version, fpga.values, fpga.chart, variables["fpga"].get("chart_repo")
    )
    cuda_image = str(variables.get("cuda_image") or "").strip()
    spec = BundleSpec(
        k3s_versions=_k3s_versions(variables),
        architectures=architectures,
        accelerators=defaultdict(set),
        kernels=defaultdict(set),
        controllers=_matching(variables, "controllers", r"(linux|darwin)-[a-z0-9]+", "linux-amd64"),
        charts=charts,
        amd_plugin=fpga.daemon_set,
        cuda_image=image_names.full_name(cuda_image, "verify_cuda_image") if cuda_image else None,
        extra_images=[image_names.full_name(name, "bundle_extra_images") for name in _items(variables, "extra_images")],
        extra_packages=sorted(_matching(variables, "extra_packages", _PACKAGE, "nfs-common")),
        apt_sources=_apt_sources(variables.get("apt_sources")),
        toolkit_version=toolkit.full_version(request.version),
        install_driver=request.install_driver,
        driver_branch=request.driver_branch,
        repo_url=request.repo_url,
        driver_repo_url=request.driver_repo_url,
    )
    _add_named(spec, variables)
    _add_devices(spec, devices, variables["packages"])
    named_kernels = _matching(variables, "kernels", r"\d[a-z0-9.+~-]*", "6.8.0-51-generic")
    for kernels in spec.kernels.values():
        kernels.update(named_kernels)
    return spec


def _add_named(spec: BundleSpec, variables: Mapping[str, Any]) -> None:
    def add(accelerator: str, named: str) -> set[str]:
        if not (fitting := _RUNS_ON[accelerator].intersection(spec.architectures)):
            needed = " or ".join(sorted(_RUNS_ON[accelerator]))
            raise InvalidInput(f"{named} needs nodes of {needed}. Add that to bundle_architectures.")
        spec.accelerators[accelerator] |= fitting
        return fitting

    for accelerator in _choices(variables, "accelerators", ACCELERATORS):
        add(accelerator, accelerator)
    # As people write it, a system's name has a space before its version.
    joined = re.sub(r"(?i)\b(debian|ubuntu|l4t) (?=r?\d)", r"\1", " ".join(_items(variables, "systems")))
    for system in map(systems.spelled, joined.split()):
        if not spec.own_sources(system, "amd64"):
            raise InvalidInput(
                f"bundle_systems cannot hold {shown(system)}. {suggestion(system, systems.KNOWN)} "
                "Another system with apt needs its lines in bundle_apt_sources. RPMs are not gathered."
            )
        for architecture in add(JETSON if systems.is_jetson(system) else NVIDIA, system):
            if variables["packages"]:
                spec.kernels.setdefault((system, architecture), set())


def _add_devices(spec: BundleSpec, devices: Sequence[Device], packages: bool) -> None:
    for device in devices:
        for accelerator in filter(None, (device.gpu, *device.fpgas[:1])):
            spec.accelerators[accelerator].add(device.architecture)
        if not device.system or not packages:
            continue
        if spec.own_sources(device.system, device.architecture) and device.architecture in _RUNS_ON[NVIDIA]:
            spec.kernels[device.system, device.architecture].add(device.kernel.lower())
        else:
            spec.warnings.append(
                f"The bundle gets no packages for {device.system}. A system with apt needs its lines in "
                "bundle_apt_sources, and one with dnf a mirror of NVIDIA's repositories at the site."
            )


def _k3s_versions(variables: Mapping[str, Any]) -> list[str]:
    versions = []
    for given in _items(variables, "k3s_versions") or [variables["k3s_version"]]:
        version, faults = settings.read_version(given)
        if faults:
            raise InvalidInput(f"{shown(str(given))} is no version of K3s. {faults[0].remedy}")
        versions.append(version)
    return list(dict.fromkeys(versions))


def _apt_sources(value: Any) -> dict[str, list[str]]:
    mapping, faults = settings.read_mapping("bundle_apt_sources", value)
    _raise(faults)
    sources = {}
    for system, given in (mapping or {}).items():
        text = "\n".join(map(str, given)) if isinstance(given, list) else str(given)
        lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
        if not re.fullmatch(r"[a-z][a-z0-9.]*", systems.spelled(system)) or not all(
            line.startswith("deb ") for line in lines
        ):
            raise InvalidInput(f"bundle_apt_sources has a fault under {shown(system)}. Give lines that start with deb.")
        sources[systems.spelled(system)] = lines
    return sources


def _items(variables: Mapping[str, Any], name: str) -> list[str]:
    items = settings.items(variables.get(name))
    if len(items) > _LONGEST_LIST:
        raise InvalidInput(f"bundle_{name} has {len(items)} items, and may have {_LONGEST_LIST}.")
    return items


def _choices(variables: Mapping[str, Any], name: str, choices: Collection[str]) -> list[str]:
    items = [item.lower() for item in _items(variables, name)]
    for item in items:
        if item not in choices:
            raise InvalidInput(f"bundle_{name} cannot hold {shown(item)}. {suggestion(item, choices)}")
    return items


def _matching(variables: Mapping[str, Any], name: str, pattern: str, example: str) -> list[str]:
    items = [item.lower() for item in _items(variables, name)]
    for item in items:
        if not re.fullmatch(pattern, item):
            raise InvalidInput(f"bundle_{name} cannot hold {shown(item)}. Write its items as {example}.")
    return list(dict.fromkeys(items))


def _raise(faults: Sequence[Finding]) -> None:
    if faults:
        raise InvalidInput(str(faults[0]))
