"""A node's FPGAs: the cards that our labels count, and the devices that plugins advertise for them."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._kube.node_resources import Advertised, is_fpga, number
from .hints import pci_devices
from .model import FpgaBoard, NodeFpgas

_PRESENT = "accelfleet.io/fpga"
_PREFIX = "fpga.accelfleet.io/"
_COUNT = re.compile(rf"{re.escape(_PREFIX)}([a-z]+)-(.+)\.count")
# The first that matches a resource's name gives its vendor and, as its group, its board.
_NAMES = (
    (r"aws-vu\d+p-(f\d)", "aws"),
    (r"(?:^xilinx/|xilinx_|^xilinx\.com/fpga-(?!xilinx)|^amd\.com/ama_|^amd\.com/(?=ma35))([a-z0-9]+)", "xilinx"),
    (r"xilinx|^amd\.com/", "xilinx"),
    (r"^intel/(pac_[a-z0-9]+|ofs)", "intel"),
    (r"^bittware/(.+)", "bittware"),
    (r"intel", "intel"),
)
# The vendors whose cards have Xilinx's chips. The others have Intel's.
XILINX_VENDORS = ("xilinx", "aws")

# (vendor, board)
Board = tuple[str, str]


def labels_for(cards: Mapping[Board, int]) -> dict[str, str]:
    """A key for each vendor and board, since one node can have several."""
    labels: dict[str, str] = {}
    for (vendor, board), count in cards.items():
        labels |= dict.fromkeys((_PRESENT, _PREFIX + vendor, f"{_PREFIX}{vendor}-{board}"), "true")
        labels[f"{_PREFIX}{vendor}-{board}.count"] = str(count)
    return labels


def labelled_cards(labels: Mapping[str, str]) -> dict[Board, int]:
    matches = filter(None, map(_COUNT.fullmatch, sorted(labels) if _PRESENT in labels else ()))
    return {(match[1], match[2]): count for match in matches if (count := number(labels[match[0]]))}


def fpgas_of(labels: Mapping[str, str], has: Advertised, derived: dict[str, str]) -> NodeFpgas:
    """Adds to `derived` what is not advertised."""
    names = [name for name in has.capacity if has.total(name) and is_fpga(name)]
    cards = labelled_cards(labels)
    offers: dict[tuple[str | None, str | None], dict[str, int]] = {board: {} for board in cards}
    unclaimed = cards.keys() - map(_board_in, names)
    for name in names:
        board = _board_in(name)
        # A plugin may have another name for a board than we do, or none.
        likely = [each for each in unclaimed if board not in cards and _same_chips(each[0], board[0])]
        offers.setdefault(likely[0] if len(likely) == 1 else board, {})[name] = has.allocatable[name]
    boards: list[FpgaBoard] = []
    for key, resources in offers.items():
        count = next((count for board, count in cards.items() if board == key), None)
        idle = max(0, (count or 0) - sum(resources.values()))
        boards.append({"vendor": key[0], "board": key[1], "cards": count, "resources": resources, "unadvertised": idle})
    if idle_cards := [
        f"{each['unadvertised']} x {each['vendor']} {each['board']}" for each in boards if each["unadvertised"]
    ]:
        derived["fpgas"] = f"Labels show {' and '.join(idle_cards)} that no device plugin advertises."
    elif not names and pci_devices(labels, "10ee"):
        derived["fpgas"] = "A label shows a Xilinx card, but no device plugin advertises it."
    return {"fpgas": sum(map(has.total, names)) or (None if "fpgas" in derived else 0), "fpga_boards": boards}


def _board_in(resource: str) -> tuple[str | None, str | None]:
    for pattern, vendor in _NAMES:
        if match := re.search(pattern, resource.lower()):
            return vendor, match[1] if match.groups() else None
    return None, None


def _same_chips(vendor: str, other: str | None) -> bool:
    return other is None or (vendor in XILINX_VENDORS) == (other in XILINX_VENDORS)
