"""Which branches of the driver a repository has, by its index."""

from __future__ import annotations

import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from typing import IO

from .._base.downloads import opened
from .._base.errors import FleetError, NotFound

_LARGEST = 256 << 20
_UNPACK: dict[str, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    "gz": lambda stream: gzip.GzipFile(fileobj=stream),
    "xz": lzma.LZMAFile,
}


def offered(url: str, family: str) -> list[int] | None:
    """None if the index cannot be read from here, which need not be so for the device."""
    try:
        found = _of_apt(url) if family == "debian" else _of_dnf(url)
    except (FleetError, EOFError, zlib.error, lzma.LZMAError):
        return None
    return None if found is None else sorted(set(map(int, found)))


def _of_apt(url: str) -> list[bytes] | None:
    for name in ("Packages.gz", "Packages.xz", "Packages"):
        try:
            index = _read(f"{url}/{name}")
        except NotFound:
            continue
        # A proxy's page for logging in is no index.
        return re.findall(rb"(?m)^Package: nvidia-driver-pinning-(\d+)\r?$", index) if b"Package: " in index else None
    return []


def _of_dnf(url: str) -> list[bytes] | None:
    try:
        listing = _read(f"{url}/repodata/repomd.xml")
    except NotFound:
        return []
    if not (primary := re.search(rb'href="(repodata/[\w.-]*primary\.xml(?:\.gz|\.xz)?)"', listing)):
        return None
    return re.findall(rb'<name>nvidia-open</name>.{0,200}?\bver="(\d+)\.', _read(f"{url}/{primary[1].decode()}"), re.S)


def _read(url: str) -> bytes:
    unpack = _UNPACK.get(url.rpartition(".")[2])
    with opened(url, "", decompress=False) as response:
        return bytes((unpack(response) if unpack else response).read(_LARGEST))
