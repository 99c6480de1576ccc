"""The entries of the MIG manager's configuration, which alone say how many slices each card was given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any
from urllib.parse import quote

import yaml

from ..._base.dig import Read, dig

Entries = Callable[[str], Any]
"""From an entry's name to its list of card groups, or None."""

_DEFAULT_MAP = "default-mig-parted-config"
# Where onboarding, Helm and OpenShift put it, for a token that may not read ClusterPolicies.
_USUAL_MAPS = (
    ("gpu-operator", "accelfleet-mig-config"),
    ("gpu-operator", _DEFAULT_MAP),
    ("nvidia-gpu-operator", _DEFAULT_MAP),
)
_MOST_CARDS = 128


def lazy_entries(read: Read, warn: Callable[[str], None]) -> Entries:
    """Nothing is read before the first name is asked for."""

    @cache
    def entries() -> dict[str, Any]:
        for namespace, name in config_maps(dig(read("/apis/nvidia.com/v1/clusterpolicies"), "items", 0)):
            text = dig(read(f"/api/v1/namespaces/{namespace}/configmaps/{name}"), "data", "config.yaml")
            if isinstance(text, str):
                if (found := parse(text)) is None:
                    warn(f"ConfigMap {namespace}/{name} is not a mig-parted file. Mend its config.yaml.")
                return found or {}
        return {}

    return lambda name: entries().get(name)


def parse(text: str) -> dict[str, Any] | None:
    try:
        entries = yaml.safe_load(text)["mig-configs"]
        return {str(name): entry for name, entry in entries.items()}
    except (yaml.YAMLError, RecursionError, ValueError, TypeError, LookupError, AttributeError):
        return None


def cards_in_entry(entry: Any, pci_ids: Sequence[str], profile: str, slices: int) -> int | None:
    """How many cards it takes for the entry to give that many slices. The manager ignores indices past the last."""
    groups = [group for group in entry if _gives(group, pci_ids, profile)] if isinstance(entry, list) else []
    for index in range(_MOST_CARDS):
        counts = {group["mig-devices"][profile] for group in groups if _covers(group.get("devices"), index)}
        if len(counts) != 1:
            return None
        slices -= counts.pop()
        if slices <= 0:
            return None if slices else index + 1
    return None


def config_maps(policy: Any) -> Sequence[tuple[str, str]]:
    """The namespace and name of each ConfigMap that the manager may be reading."""
    if not policy:
        return _USUAL_MAPS
    name = dig(policy, "spec", "migManager", "config", "name") or _DEFAULT_MAP
    namespace = dig(policy, "status", "namespace") or "gpu-operator"
    return [(quote(str(namespace), safe=""), quote(str(name), safe=""))]


def _gives(group: Any, pci_ids: Sequence[str], profile: str) -> bool:
    count = dig(group, "mig-devices", profile)
    if not isinstance(count, int) or count < 1 or not group.get("mig-enabled"):
        return False
    wanted = group.get("device-filter")
    if not wanted or not pci_ids:
        return True
    wanted = wanted if isinstance(wanted, list) else [wanted]
    # Without quotes, YAML reads 0x20B210DE as a number.
    filters = [hex(each) if isinstance(each, int) else each for each in wanted]
    return any(isinstance(each, str) and each.lower()[2:6] in pci_ids for each in filters)


def _covers(devices: Any, index: int) -> bool:
    return devices == "all" or (isinstance(devices, list) and index in devices)
