"""Reading a cluster's platform and nodes. It changes nothing, and holds one page of nodes at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base.dig import Read, text_at
from .._base.errors import FleetError, NotFound, Refused
from .._base.names import some_of
from .._hardware.mig.entries import lazy_entries
from .._hardware.model import DiscoveredNode
from .._hardware.nodes import describe, unreadable
from .._kube.client import Client, is_forbidden
from .platforms import PlatformHints


def survey(client: Client, keep: Callable[[DiscoveredNode], None]) -> dict[str, Any]:
    """Hands each node to `keep`. It fails only if the version or the nodes cannot be read."""
    warnings: list[str] = []
    read = _optional_reader(client, warnings.append)
    version = text_at(client.get("/version"), "gitVersion")
    if not version:
        raise Refused(f"{client.url} does not answer GET /version as a Kubernetes API does. Check the address.")
    hints, entries = PlatformHints(), lazy_entries(read, warnings.append)
    odd = []
    for raw in client.items("/api/v1/nodes"):
        try:
            hints.note(raw)
            node = describe(raw, entries)
        except (AttributeError, LookupError, TypeError, ValueError):
            name = text_at(raw, "metadata", "name")
            odd.append(name or "one with no name")
            if not name:
                continue
            node = unreadable(name)
        keep(node)
    if odd:
        warnings.append(
            f"These nodes could not be understood, and count as empty: {some_of(odd)}. Check their objects."
        )
    return {**hints.summary(version, read), "warnings": warnings}


def _optional_reader(client: Client, warn: Callable[[str], None]) -> Read:
    """For objects that only add detail. A purpose that the login lacks is named once."""
    lacking: set[str] = set()

    def read(path: str) -> Any:
        try:
            return client.get(path)
        except NotFound:
            return None
        except FleetError as error:
            if not is_forbidden(error):
                warn(f"Discovery goes without some detail. {error}")
            elif (purpose := "discovery" if "openshift.io" in path else "mig_read") not in lacking:
                lacking.add(purpose)
                warn(f"Discovery goes without some detail, for which it needs the purpose {purpose}. {error}")
            return None

    return read
