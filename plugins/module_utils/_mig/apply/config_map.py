"""Our ConfigMap of layouts, which the operator never rewrites, and pointing the operator at it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ..._base.dig import text_at
from ..._base.errors import Conflict, Refused
from ..._base.polling import poll
from ..._clusters.access.purposes import OUR_MIG_CONFIG_MAP
from ..._hardware.mig.entries import parse
from ..._kube.client import Client
from ..layouts import WHOLE, WHOLE_CARD, Layout, in_words, layout_of, totals
from ..nodes import MANAGER_LABEL, MigNode
from ..parted import OUR_PREFIX, TWIN, as_file, group_for, groups_of
from ..survey import FILE, POLICIES, Operator

_ALWAYS = {"all-disabled": [group_for(WHOLE, "all")], "all-enabled": [group_for((), "all")]}
# A ConfigMap holds 1 MiB. Unused entries stay until then, as one that is already mounted applies without a wait.
_PRUNE_ABOVE = 400
_NODES_SHOWN = 10


def entries_to_carry(operator: Operator, nodes: Collection[MigNode], planned: Collection[str]) -> dict[str, Any]:
    """What our map must have before the operator is switched to it.

    The switch restarts every manager, and each then applies its node's entry. So it is refused unless that changes
    nothing, but on the nodes that are about to be repartitioned anyway.
    """
    if operator.unreadable:
        raise Refused(f"The layouts in use must be kept, but cannot be read. {operator.unreadable}")
    if operator.reads_ours:
        return {}
    entries = {**_ALWAYS, **operator.entries}
    for node in nodes if operator.names_no_map else ():
        name = node.config or ""
        if name.startswith("all-") and not node.layouts_under(entries.get(name)):
            entries[name] = [*entries.get(name, ()), *_generated_group(node)]
    harmed = [why for node in nodes if node.name not in planned and (why := _harm_of_restart(node, entries))]
    if harmed:
        title = (
            f"The GPU Operator must be switched from the ConfigMap {operator.config_map} to {OUR_MIG_CONFIG_MAP}. That "
            "restarts the MIG manager of every node, and would repartition these. Plan and apply them in the same "
            f"batch, or keep the manager off them, and their cards as they are, with the label {MANAGER_LABEL}=false:"
        )
        raise Conflict("\n- ".join([title, *harmed[:_NODES_SHOWN]]))
    return {name: entry for name, entry in entries.items() if entry}


def write_entries(
    client: Client, namespace: str, wanted: Mapping[str, Any], nodes: Iterable[MigNode], *, dry: bool
) -> None:
    path = f"/api/v1/namespaces/{namespace}/configmaps/{OUR_MIG_CONFIG_MAP}"
    query = {"dryRun": "All"} if dry else {}
    in_use = {name for node in nodes for name in (node.config, node.journal and node.journal.config) if name}
    empty = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": OUR_MIG_CONFIG_MAP}}

    def attempt() -> bool:
        # Made empty and filled by a guarded patch, so that two runs cannot lose each other's entries.
        existing = client.find(path)
        found = existing or client.apply(path, empty, **query)
        text = text_at(found, "data", FILE)
        had = parse(text) if text else {}
        entries = merged(had, wanted, in_use, f"{namespace}/{OUR_MIG_CONFIG_MAP}")
        if entries == had or (dry and not existing):
            return True
        guard = {"resourceVersion": found["metadata"]["resourceVersion"]}
        try:
            client.merge_patch(path, {"metadata": guard, "data": {FILE: as_file(entries)}}, **query)
        except Conflict:
            return False
        return True

    if not poll(attempt, bool, 60, 0.2):
        raise Conflict(f"Others kept changing the ConfigMap {namespace}/{OUR_MIG_CONFIG_MAP}. Run again.")


def merged(
    had: Mapping[str, Any] | None, wanted: Mapping[str, Any], in_use: Collection[str], at: str
) -> dict[str, Any]:
    if had is None:
        raise Refused(f"ConfigMap {at} is not a mig-parted file. Mend its {FILE}.")
    entries = {**_ALWAYS, **had, **wanted}
    if broken := [name for name, entry in entries.items() if groups_of(entry) is None]:
        raise Refused(
            f"The MIG manager cannot parse the entry {', '.join(broken[:_NODES_SHOWN])}, meant for ConfigMap {at}, and "
            "then refuses the whole file. Mend or remove it. A group has devices, mig-enabled, mig-devices if it is "
            "enabled, and perhaps a quoted device-filter."
        )
    if len(entries) <= _PRUNE_ABOVE:
        return entries
    needed = {name.removesuffix(TWIN) for name in (*in_use, *wanted)}
    return {
        name: entry
        for name, entry in entries.items()
        if not name.startswith(OUR_PREFIX) or name.removesuffix(TWIN) in needed
    }


def switch_operator(client: Client, operator: Operator, *, dry: bool) -> None:
    patch = {"spec": {"migManager": {"config": {"name": OUR_MIG_CONFIG_MAP}}}}
    client.merge_patch(f"{POLICIES}/{operator.policy}", patch, **({"dryRun": "All"} if dry else {}))


def _generated_group(node: MigNode) -> list[dict[str, Any]]:
    """From 26.3 each manager makes up the built-in entries from its hardware. They carve all cards alike."""
    has, count = node.has, node.count
    if not (has and count and node.pci_ids) or any(each % count for each in has.values()):
        return []
    layout: Layout = WHOLE if WHOLE_CARD in has else layout_of({name: each // count for name, each in has.items()})
    return [{"device-filter": [f"0x{pci_id.upper()}10DE" for pci_id in node.pci_ids], **group_for(layout, "all")}]


def _harm_of_restart(node: MigNode, entries: Mapping[str, Any]) -> str | None:
    if node.manager_is_off:
        return None
    if node.is_changing:
        return f"{node.name} is being repartitioned ({node.state})"
    entry = entries.get(node.config or "")
    layouts = node.layouts_under(entry)
    if not entry or (node.count and not layouts) or (layouts and totals(layouts) == node.has):
        return None
    has = "a layout that is not known" if node.has is None or not layouts else in_words(node.has)
    return f"{node.name} has {has}, which is not what its entry {node.config} says"
