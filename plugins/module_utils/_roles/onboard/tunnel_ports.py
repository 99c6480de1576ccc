"""The local port of a cluster's SSH tunnel. Each has its own, so that tunnels can stay open together."""

from __future__ import annotations

import re
import zlib
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from pathlib import Path

from ..._base.files import text_or_empty
from ..._kube.kubeconfig import merge

_FIRST, _SPREAD = 16443, 4000
_TUNNEL = re.compile(r"https://127\.0\.0\.1:(\d+)")


def url(port: int) -> str:
    return f"https://127.0.0.1:{port}"


def choose(
    cluster: str, clusters: Iterable[str], given: int | None, own_files: Sequence[Path], folder: Path
) -> tuple[int, list[str]]:
    """The port, and the other clusters whose kubeconfigs have it too: in `own_files`, or in `folder`."""
    texts = {path: text_or_empty(path) for path in (*own_files, *sorted(folder.glob("*.yaml")))}

    def others_at(port: int) -> list[str]:
        found = (merge.delivered(path) for path, text in texts.items() if url(port) in text)
        return sorted({name for each in found for name, server in each.items() if server == url(port)} - {cluster})

    earlier = (_TUNNEL.fullmatch(merge.delivered(path).get(cluster, "")) for path in own_files)
    port = given or next((int(found[1]) for found in earlier if found), None)
    if not port:
        usual = by_name({cluster, *clusters})
        own, reserved = usual.pop(cluster), set(usual.values())
        port = next(each for each in count(own) if each not in reserved and not others_at(each))
    return port, others_at(port)


def by_name(clusters: Collection[str]) -> dict[str, int]:
    """The same on every controller. Where names give the same port, the later ones take the next that is free."""
    hashed = {name: _FIRST + zlib.crc32(name.encode()) % _SPREAD for name in sorted(clusters)}
    ports: dict[str, int] = {}
    claimed, taken = set(hashed.values()), set()
    for name, port in hashed.items():
        ports[name] = next(each for each in count(port) if each not in taken and (each == port or each not in claimed))
        taken.add(ports[name])
    return ports
