"""The container engines that K3s may be told to use, and what each starts containers with by default."""

from __future__ import annotations

import re
from pathlib import Path

from ..._base.files import text_or_empty
from ..commands import is_installed
from .model import Runtimes

_SETTINGS = {
    "docker": (("etc/docker/daemon.json", "var/snap/docker/current/config/daemon.json"), r'"default-runtime"\s*:'),
    "containerd": (("etc/containerd/config.toml", "etc/containerd/conf.d/*.toml"), r"default_runtime_name\s*="),
    "crio": (("etc/crio/crio.conf", "etc/crio/crio.conf.d/*"), r"default_runtime\s*="),
}
_TEMPLATES = ("config-v3.toml.tmpl", "config.toml.tmpl")


def describe(root: Path, data_dir: str) -> Runtimes:
    folder = root / data_dir.lstrip("/") / "agent/etc/containerd"
    template = next((folder / name for name in _TEMPLATES if (folder / name).exists()), None)
    generated = text_or_empty(folder / "config.toml")
    # K3s's base template is what reads default-runtime.
    is_deaf = template and not re.search(r'template\s+"base"|DefaultRuntime', text_or_empty(template))
    return {
        "docker": is_installed(root, "dockerd") or (root / "snap/docker").is_dir(),
        "defaults": {
            **{engine: _default(root, *setting) for engine, setting in _SETTINGS.items()},
            "template": _last(_SETTINGS["containerd"][1], text_or_empty(template)) if template else None,
        },
        "own_template": f"/{template.relative_to(root)}" if template and is_deaf else None,
        "k3s_has_nvidia": bool(re.search(r"runtimes\.[\"']?nvidia[\"']?\]", generated)),
    }


def _default(root: Path, patterns: tuple[str, ...], key: str) -> str | None:
    paths = (path for pattern in patterns for path in sorted(root.glob(pattern)) if path.is_file())
    return _last(key, "\n".join(map(text_or_empty, paths)))


def _last(key: str, text: str) -> str | None:
    values = re.findall(rf"{key}\s*[\"']([\w.-]+)[\"']", re.sub(r"(?m)^\s*#.*", "", text))
    return values[-1] if values else None
