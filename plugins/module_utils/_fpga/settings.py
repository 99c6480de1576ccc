"""The role's variables, as InAccel's values and AMD's DaemonSet."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._base.dig import dig
from .._base.errors import InvalidInput
from .._base.names import shown, suggestion
from .._gpu.values import merged
from .._input.variables import read_mapping
from . import plugins

# The chart runs coral and monitor at 2.1 and the rest at `latest`, for which these are InAccel's last releases.
_INACCEL_TAGS = {"coral": "2.1", "monitor": "2.1", "daemon": "1.1.12", "mkrt": "1.2.0", "reef": "1.2.2"}
_REGISTRY = re.compile(r"[a-z0-9][a-z0-9.-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)*")
_IMAGE = re.compile(r"[a-z0-9][\w./:@-]*", re.ASCII)


@dataclass(frozen=True)
class Settings:
    plugin: str
    absent: bool
    chart_version: str
    values: Mapping[str, Any]
    daemon_set: Mapping[str, Any]
    chart: str

    @property
    def installs_xrt(self) -> bool:
        return bool(dig(self.values, "driver", "enabled"))


def read(variables: Mapping[str, Any]) -> Settings:
    """`variables` are the role's, without their prefix."""
    registry = re.sub(r"^https?://", "", _text(variables, "registry").lower()).rstrip("/")
    if registry and not _REGISTRY.fullmatch(registry):
        raise InvalidInput(
            "fpga_operator_registry is not a registry's address. Write it as registry.example:5000/mirror, "
            "and put a login in k3s_registries."
        )
    image = _text(variables, "amd_image")
    if not _IMAGE.fullmatch(image):
        raise InvalidInput(f"fpga_operator_amd_image is {shown(image)}. Write it as REGISTRY/NAME:TAG.")
    values = _mapping(variables, "values")
    if "license" in values:
        raise InvalidInput("fpga_operator_values has a license. Put it in fpga_operator_license, which is never shown.")
    absent = _choice(variables, "state", ("present", "absent")) == "absent"
    plugin = _choice(variables, "plugin", (plugins.AUTO, plugins.AMD, plugins.INACCEL, plugins.NONE))
    version = _text(variables, "chart_version").removeprefix("v")
    return Settings(
        plugins.NONE if absent else plugin,
        absent,
        version,
        merged(_inaccel_values(registry), values),
        _amd_daemon_set(_mirrored(image, registry), _mapping(variables, "amd_env")),
        _chart(variables, version),
    )


def _chart(variables: Mapping[str, Any], version: str) -> str:
    """The chart's own repository is on the dormant company's domain, and only points to this archive."""
    if variables.get("chart_repo"):
        return "fpga-operator"
    return f"https://github.com/inaccel/helm/releases/download/fpga-operator-{version}/fpga-operator-{version}.tgz"


def _text(variables: Mapping[str, Any], name: str) -> str:
    return "" if variables.get(name) is None else str(variables[name]).strip()


def _choice(variables: Mapping[str, Any], name: str, choices: Sequence[str]) -> str:
    choice = _text(variables, name).lower() or choices[0]
    if choice not in choices:
        raise InvalidInput(f"fpga_operator_{name} cannot be {shown(choice)}. {suggestion(choice, choices)}")
    return choice


def _mapping(variables: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    mapping, findings = read_mapping(f"fpga_operator_{name}", variables.get(name))
    if findings:
        raise InvalidInput(str(findings[0]))
    return mapping or {}


def _mirrored(image: str, registry: str) -> str:
    """The mirror takes the place of the image's own registry. An image that is on it already stays."""
    if not registry or image.startswith(f"{registry}/"):
        return image
    return f"{registry}/" + re.sub(r"^(localhost|[^/]*[.:][^/]*)/", "", image)


def _inaccel_values(registry: str) -> dict[str, Any]:
    def image(name: str) -> dict[str, str]:
        return {"image": _mirrored(f"inaccel/{name}", registry), "pullPolicy": "IfNotPresent"}

    return {
        **{name: {**image(name), "tag": tag} for name, tag in _INACCEL_TAGS.items()},
        # It installs packages on the host from the internet at each start, and has no known tag but `latest`.
        "driver": {**image("driver"), "enabled": False},
        # It would label sound cards, and miss F2.
        "fpga-discovery": {"enabled": False},
        "tests": {"vadd": image("vadd")},
    }


def _amd_daemon_set(image: str, env: Mapping[str, Any]) -> dict[str, Any]:
    labels = {**plugins.INSTANCE, "app.kubernetes.io/name": "amd-fpga-device-plugin"}
    sockets = "/var/lib/kubelet/device-plugins"
    env = {"U30NameConvention": "CommonName", "U30AllocUnit": "Card", **env}
    container = {
        "name": "device-plugin",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "env": [{"name": name, "value": str(value)} for name, value in sorted(env.items())],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "sockets", "mountPath": sockets}],
    }
    pod = {
        "nodeSelector": plugins.NODE_SELECTORS[plugins.AMD],
        "tolerations": plugins.TOLERATIONS,
        "priorityClassName": "system-node-critical",
        "automountServiceAccountToken": False,
        "containers": [container],
        "volumes": [{"name": "sockets", "hostPath": {"path": sockets}}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": plugins.DAEMON_SETS[plugins.AMD], "namespace": plugins.NAMESPACE, "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    }
