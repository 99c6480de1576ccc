"""What a host's facts say of its cards, and of what they lack to be advertised."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._hardware.fpgas import XILINX_VENDORS, Board
from .._node.facts.model import FpgaCard, Xrt
from . import plugins


@dataclass(frozen=True)
class Host:
    """The fields are those of node_facts."""

    name: str
    cards: Sequence[FpgaCard]
    xrt: Xrt
    inaccel_runtimes: Sequence[str]
    machine: str

    @property
    def boards(self) -> Counter[Board]:
        return Counter(map(_board, self.cards))

    @property
    def expected(self) -> list[FpgaCard]:
        """No plugin knows a custom design, so it is only labelled."""
        return [card for card in self.cards if not plugins.is_custom(_board(card))]


def hosts_of(nodes: Sequence[Mapping[str, Any]]) -> dict[str, Host]:
    return {node["name"]: Host(**node) for node in nodes}


def obstacles(host: Host, plugin: str, installs_xrt: bool) -> dict[str, str]:
    """By the address of each card that no waiting will bring, what it lacks and the remedy."""
    return {card["address"]: why for card in host.expected if (why := _obstacle(host, card, plugin, installs_xrt))}


def describe_obstacles(host: Host, found: Mapping[str, str]) -> list[str]:
    """One line for the cards that have the same obstacle."""
    cards: dict[str, list[str]] = {}
    for card in host.cards:
        if card["address"] in found:
            cards.setdefault(found[card["address"]], []).append("{vendor} {board} at {address}".format_map(card))
    return [f"{', '.join(names)}: {why}" for why, names in cards.items()]


def _board(card: FpgaCard) -> Board:
    return card["vendor"], card["board"]


def _obstacle(host: Host, card: FpgaCard, plugin: str, installs_xrt: bool) -> str | None:
    if not plugins.serves(plugin, _board(card)):
        return _unserved(_board(card), plugin)
    if host.machine != "x86_64":
        return f"{plugins.TITLES[plugin]} has no image for {host.machine}. Set fpga_operator_enabled to false here."
    if card["factory_image"]:
        return "no shell is flashed, only the factory image. Flash one with XRT's xbmgmt, then power-cycle the host."
    if card["vendor"] in XILINX_VENDORS:
        if installs_xrt:
            return None
        if why := _xrt_obstacle(host, card):
            return why
    if plugin == plugins.AMD and any(other["xrt"] and not other["shell"] for other in host.cards):
        return f"{plugins.TITLES[plugin]} offers no card of a host while one of them has no shell."
    if plugin == plugins.INACCEL and not host.inaccel_runtimes:
        return "InAccel's runtime is missing from /etc/inaccel/runtimes. Install the package inaccel-fpga on the host."
    return None


def _unserved(board: Board, plugin: str) -> str:
    if plugins.serves(plugins.AMD, board):
        return f"{plugins.TITLES[plugin]} does not serve this board. Set fpga_operator_plugin to amd."
    if plugins.serves(plugins.INACCEL, board):
        return (
            "only InAccel's operator serves this board. Its pods are privileged, and its last release is from "
            "2024. To install it all the same, set fpga_operator_plugin to inaccel."
        )
    return "neither plugin serves this board. Set fpga_operator_required to false on this host."


def _xrt_obstacle(host: Host, card: FpgaCard) -> str | None:
    if card["xrt"]:
        if card["shell"]:
            return None
        return "XRT finds no shell. Install the board's deployment packages, and load or flash its shell with xbmgmt."
    if not host.xrt["installed"]:
        return "XRT is not installed. Install AMD's package xrt on the host."
    if not host.xrt["loaded"]:
        return "XRT's driver xocl is not loaded. Run `modprobe xocl`, and if that fails, build it for this kernel."
    return f"XRT's driver xocl has not taken the card (its driver: {card['driver'] or 'none'}). See the host's dmesg."
