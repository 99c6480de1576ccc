"""The systems whose packages a bundle can hold, and where apt finds each one's own."""

from __future__ import annotations

import re

from ..._node.facts import l4t

_DEBIAN = {"debian12": "bookworm", "debian13": "trixie"}
_UBUNTU = {"ubuntu2004": "focal", "ubuntu2204": "jammy", "ubuntu2404": "noble", "ubuntu2604": "resolute"}
_JETPACK = "https://repo.download.nvidia.com/jetson"
KNOWN = (*_DEBIAN, *_UBUNTU, "l4t35.6", "l4t36.4", "l4t38.2", "l4t39.2")


def spelled(text: str) -> str:
    """Ubuntu-22.04 is ubuntu2204, and L4T R36.4.3 is l4t36.4."""
    word = re.sub(r"[\s_-]", "", text.lower())
    jetson = re.fullmatch(r"l4tr?(\d+\.\d+)[\d.]*", word)
    return f"l4t{jetson[1]}" if jetson else word.replace(".", "")


def is_jetson(system: str) -> bool:
    return system.startswith("l4t")


def own_sources(system: str, architecture: str) -> list[str]:
    """Lines of a sources.list, in which signed-by may be a URL. Empty for a system that is not known."""
    if suite := _DEBIAN.get(system):
        start = "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian"
        return [
            f"{start}{rest} main contrib" for rest in (f" {suite}", f" {suite}-updates", f"-security {suite}-security")
        ]
    if suite := _UBUNTU.get(system):
        url = "http://archive.ubuntu.com/ubuntu" if architecture == "amd64" else "http://ports.ubuntu.com/ubuntu-ports"
        start = f"deb [signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg] {url} {suite}"
        return [f"{start}{pocket} main universe" for pocket in ("", "-updates", "-security")]
    release = re.fullmatch(r"l4t((\d+)\.\d+)", system)
    if release and (known := l4t.RELEASES.get(release[2])) and known.ubuntu in _UBUNTU:
        jetpack = f"deb [signed-by={_JETPACK}/jetson-ota-public.asc] {_JETPACK}/common r{release[1]} main"
        return [*own_sources(known.ubuntu, architecture), jetpack]
    return []
