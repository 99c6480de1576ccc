"""Images' names, and which of them a rendered chart needs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import shown
from ..._registry.models.request import NO_REGISTRY

_SEGMENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_NAME = re.compile(
    rf"(?:(?P<host>localhost|[a-zA-Z0-9-]+(?:(?:\.[a-zA-Z0-9-]+)+(?::\d+)?|:\d+))/)?"
    rf"(?P<path>{_SEGMENT}(?:/{_SEGMENT})*)(?::(?P<tag>\w[\w.-]{{0,127}}))?",
    re.ASCII,
)
_MODEL = re.compile(
    rf"(?P<scheme>oci://)?(?P<name>{re.escape(NO_REGISTRY)}/[^\s:@]+)(?P<tag>:[^\s@]*)?(?P<digest>@\S*)?"
)
_LONGEST = 200
# The chart turns most of these on, but the operator starts them only for virtual machines.
_SANDBOX_OPERANDS = {
    "ccManager",
    "kataManager",
    "kataSandboxDevicePlugin",
    "sandboxDevicePlugin",
    "vfioManager",
    "vgpuDeviceManager",
    "vgpuManager",
}


def full_name(text: str, where: str) -> str:
    """As containerd knows it: with its registry and its tag."""
    name = text.strip().removeprefix("docker://")
    if "@" in name:
        raise InvalidInput(f"{where} has an image with a digest or a login. K3s imports images by tag, so give a tag.")
    if len(name) > _LONGEST or not (found := _NAME.fullmatch(name)):
        raise InvalidInput(f"{where} has {shown(name)}, which is no image's name. Write it as REGISTRY/NAME:TAG.")
    host = (found["host"] or "docker.io").lower().replace("index.docker.io", "docker.io")
    library = "library/" if host == "docker.io" and "/" not in found["path"] else ""
    return f"{host}/{library}{found['path']}:{found['tag'] or 'latest'}"


def file_stem(name: str) -> str:
    """REPOSITORY@TAG in characters that any file system takes. Two names never get the same."""
    repository, _, tag = name.rpartition(":")
    return f"{repository.replace('/', '+').replace(':', '~')}@{tag}"


def images_in(objects: Iterable[Any], where: str) -> dict[str, bool]:
    """For each image, whether any node may be asked to run it. DaemonSets and operands follow the cards."""
    found: dict[str, bool] = {}
    for each in filter(lambda each: isinstance(each, Mapping), objects):
        has_operands = str(each.get("apiVersion")).startswith("nvidia.com/")
        for text, policy in _operands(each.get("spec") or {}) if has_operands else _containers(each):
            if text.startswith(f"{NO_REGISTRY}/"):
                # A model, which bundle_models brings.
                continue
            name = full_name(text, where)
            if policy == "Always" or (not policy and name.endswith(":latest")):
                raise InvalidInput(
                    f"{where} has {name} pulled at every start, which fails with no route out. "
                    "Set its pull policy to IfNotPresent in the chart's values."
                )
            found[name] = found.get(name, False) or not (has_operands or each.get("kind") == "DaemonSet")
    return found


def models_in(value: Any, key: object = None) -> Iterator[str]:
    """The models of a bundle that objects name: as a container's image, a volume's, or KServe's storageUri."""
    if isinstance(value, list):
        for item in value:
            yield from models_in(item)
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from models_in(item, name)
    elif isinstance(value, str) and (found := _MODEL.fullmatch(value.strip())):
        # Elsewhere it may be only the start of a name.
        is_whole = key in ("image", "reference") or found["scheme"] or found["digest"]
        # Beside a digest, a tag counts for nothing.
        yield from [found["name"] + (found["digest"] or found["tag"] or "")] * bool(is_whole)


def _containers(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _containers(item)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            if key in ("containers", "initContainers") and isinstance(item, list):
                named = (each for each in item if isinstance(each, Mapping) and each.get("image"))
                yield from ((str(each["image"]), each.get("imagePullPolicy")) for each in named)
            else:
                yield from _containers(item)


def _operands(part: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    if part.get("enabled") is False:
        return
    if image := part.get("image"):
        version = str(part.get("version") or "")
        ending = version and f"{'@' if version.startswith('sha256:') else ':'}{version}"
        repository = f"{part['repository']}/" if part.get("repository") else ""
        yield f"{repository}{image}{ending}", part.get("imagePullPolicy") or "IfNotPresent"
    idle = () if (part.get("sandboxWorkloads") or {}).get("enabled") else _SANDBOX_OPERANDS
    for key, inner in part.items():
        if isinstance(inner, Mapping) and key not in idle:
            yield from _operands(inner)
