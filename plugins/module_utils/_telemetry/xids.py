"""What the driver's last XID says of a card, after NVIDIA's catalogue of October 2025."""

from __future__ import annotations

_INFORMATIVE = (37, 38, 43, 44, 45, 63, 66, 67, 92, 93, 106, 107, 121, 137, 141, 152, 153, 157, 160, 161)
_OF_A_PROGRAM = (8, 11, 13, 25, 31, 32, 39, 40, 41, 60, 75, 76, 77, 80, 88, 89, 94, 139)
_RANGES_OF_A_PROGRAM = (*range(68, 73), *range(82, 87), *range(96, 106), *range(126, 136))
# A code that the catalogue lacks is not taken for harmless.
_CARD_IS_SOUND = frozenset((0, *_INFORMATIVE, *_OF_A_PROGRAM, *_RANGES_OF_A_PROGRAM))
_MEANINGS = {
    48: "a double-bit memory error",
    64: "a memory row could not be remapped",
    74: "an NVLink error",
    79: "it fell off the bus",
    95: "an uncontained memory error",
    119: "its GSP timed out",
    120: "its GSP failed",
}


def fault_of(xid: int | None, remap_failed: bool) -> str | None:
    """None if nothing speaks against the card, which does not prove it sound."""
    if remap_failed:
        return "Remapping a memory row has failed, which no reset clears."
    if xid is None or xid in _CARD_IS_SOUND:
        return None
    meaning = f": {_MEANINGS[xid]}" if xid in _MEANINGS else ""
    return f"XID {xid}{meaning}. That is the last one seen, and may be old."
