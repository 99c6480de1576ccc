"""Changes that may take a reboot: on Ampere, switching MIG on or off resets the card, which most VMs may not do."""

from __future__ import annotations

from .layouts import WHOLE, Layouts
from .nodes import MigNode

_AMPERE = "8.0"
_TO_ALLOW = "Onboard with gpu_operator_mig_reboot: true, or set WITH_REBOOT=true in the ClusterPolicy's migManager.env"


def resets_a_card(node: MigNode, target: Layouts) -> bool:
    """A layout that is not known may have any mode."""
    before = node.journal.layouts_before if node.journal else node.layouts
    switches = not before or any((old == WHOLE) != (new == WHOLE) for old, new in zip(before, target, strict=False))
    return switches and bool(node.card and node.card.compute_capability == _AMPERE)


def warning(may_reboot: bool) -> str:
    then = (
        "The MIG manager may reboot the node, so all its pods must be gone first."
        if may_reboot
        else f"The change then fails, as the MIG manager may not reboot. {_TO_ALLOW}."
    )
    return f"Switching MIG on or off resets this card. Where that is barred, as in most VMs, it takes a reboot. {then}"


def remedy(node: str) -> str:
    return (
        f"If {node} is a VM that may not reset its cards, a retry fails too, and the new MIG mode stays pending until "
        f"its next boot, whatever was restored. {_TO_ALLOW}, and apply again. To back out, set the mode back on the "
        "node with `nvidia-smi -mig`."
    )
