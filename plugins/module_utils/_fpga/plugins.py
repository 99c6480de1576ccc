"""The two device plugins: which cards each serves, and how to know its pods and resources."""

from __future__ import annotations

from collections.abc import Iterable

from .._hardware.fpgas import XILINX_VENDORS, Board
from .._kube.node_resources import is_fpga

AMD, INACCEL, NONE, AUTO = "amd", "inaccel", "none", "auto"
TITLES = {AMD: "AMD's device plugin", INACCEL: "InAccel's operator"}
# It is always there, so that removal need not delete a namespace that others may have put things in.
NAMESPACE = "kube-system"
RELEASE = "accelfleet-fpga"
INSTANCE = {"app.kubernetes.io/instance": RELEASE}
# The chart fixes its own name.
DAEMON_SETS = {AMD: f"{RELEASE}-amd", INACCEL: "fpga-operator"}
NODE_SELECTORS = {AMD: {"accelfleet.io/fpga-plugin": AMD}, INACCEL: {"inaccel/fpga": "enabled"}}
# The labels choose the nodes, so a taint that reserves an FPGA node must not keep its plugin away.
TOLERATIONS = [{"operator": "Exists"}]
ARCHITECTURE = "amd64"

_PREFIXES = {AMD: ("amd.com/",), INACCEL: ("xilinx/", "intel/", "bittware/")}
_OTHER_INACCEL_BOARDS = {("aws", "f1"), ("intel", "pac_a10"), ("intel", "pac_s10"), ("intel", "ofs")}


def daemon_set_path(plugin: str) -> str:
    return f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets/{DAEMON_SETS[plugin]}"


def is_custom(board: Board) -> bool:
    return board[1].startswith("custom-")


def serves(plugin: str, board: Board) -> bool:
    if is_custom(board):
        return False
    if plugin == INACCEL:
        return board[0] in ("xilinx", "bittware") or board in _OTHER_INACCEL_BOARDS
    return plugin == AMD and board[0] in XILINX_VENDORS


def advertises(plugin: str, resource: str) -> bool:
    return resource.startswith(_PREFIXES[plugin]) and is_fpga(resource)


def by_default(boards: Iterable[Board]) -> str:
    """Never InAccel's: its pods are privileged, and its maker has been dormant since 2024."""
    return AMD if any(serves(AMD, board) for board in boards) else NONE


def node_labels(plugin: str, boards: Iterable[Board], architecture: str) -> dict[str, str]:
    """What brings the plugin's pod to a node."""
    wanted = architecture == ARCHITECTURE and any(serves(plugin, board) for board in boards)
    return NODE_SELECTORS[plugin] if wanted else {}
