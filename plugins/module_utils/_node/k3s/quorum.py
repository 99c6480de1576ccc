"""A server's view of itself and of the other members of its etcd, and whether they can spare it for a restart."""

from __future__ import annotations

import time
from typing import Any, Callable, Mapping

from ..._base.errors import Refused
from .. import commands
from . import layout

_KUBECTL = (layout.BINARY, "kubectl", f"--kubeconfig={layout.KUBECONFIG}", "--request-timeout=5s")
_NAME_AND_ADDRESSES = (
    '{range .items[*]}{.metadata.name} {.status.addresses[?(@.type=="InternalIP")].address}{"\\n"}{end}'
)
# A server that is busy for a moment is not down.
_GRACE_SECONDS = 10


def is_healthy(ask: Callable[..., str], url: str | None = None) -> bool:
    """/readyz includes a read that only an etcd with quorum answers."""
    return ask(*_KUBECTL, *([f"--server={url}"] if url else []), "get", "--raw=/readyz") == "ok"


def members(ask: Callable[..., str]) -> dict[str, str]:
    """The address of each member by its Node's name. Empty if this server does not answer."""
    selector = "--selector=node-role.kubernetes.io/etcd=true"
    listing = ask(*_KUBECTL, "get", "nodes", selector, f"--output=jsonpath={_NAME_AND_ADDRESSES}")
    return {words[0]: [*words, ""][1] for words in map(str.split, listing.splitlines()) if words}


def needed_beside(size: int) -> int:
    """How many other members must be healthy while one restarts. One or two members cannot help pausing."""
    return min(size // 2 + 1, size - 1)


def require_spare(config: Mapping[str, Any]) -> None:
    """A server that does not answer is of no use to the others as it is, so it may always restart."""
    deadline = time.monotonic() + _GRACE_SECONDS
    while True:
        known = members(commands.ask)
        others = {name: address for name, address in known.items() if name != config.get("node-name")}
        down = sorted(name for name, address in others.items() if not is_healthy(commands.ask, _url(address, config)))
        spared = len(others) - len(down) >= needed_beside(len(others) + 1)
        late = time.monotonic() >= deadline
        if spared and (known or late):
            return
        if late:
            raise Refused(
                f"A restart of this server would cost etcd its quorum: of its {len(others) + 1} members, "
                f"{' and '.join(down)} did not answer. Bring that back, or take it out with remove_nodes, "
                "and run again.",
                quorum=True,
            )
        time.sleep(1)


def _url(address: str, config: Mapping[str, Any]) -> str:
    host = f"[{address}]" if ":" in address else address
    return f"https://{host}:{config.get('https-listen-port', 6443)}"
