"""FPGA cards on the PCI bus, and the host's software for them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Sequence

from ..._base.files import text_or_empty
from .model import FpgaCard, Xrt
from .pci import Function, card

_XILINX, _AWS = "10ee", "1d0f"
_ACCELERATOR_CLASS = "1200"
_VENDORS = {_XILINX: "xilinx", "8086": "intel", "1c2c": "silicom", "12ba": "bittware", _AWS: "aws", "1172": "altera"}
# Never by vendor alone: these makers also sell sound cards, network adapters and disks.
_IDS_OF_BOARD = {
    _XILINX: {
        "u200": "5000 5001 d000",
        "u250": "5004 5005 d004",
        "u280": "500c 500d d00c",
        "u50": "5020 5021 d020",
        "u55c": "505c 505d",
    },
    # The second of two IDs is a virtual function's, which is all that a virtual machine sees of its card.
    "8086": {
        "pac_a10": "09c4 09c5",
        "pac_s10": "0b2b 0b2c",
        "pac_n3000": "0b30",
        "integrated": "bcbd bcbf bcc0 bcc1",
        "ofs": "bcce bccf",
    },
    "1c2c": {"n5010": "1000", "n5011": "1001"},
    # Several Agilex boards share these.
    "12ba": {"agilex": "0070 0071"},
    _AWS: {"f1": "1041 1042 f000 f001 f010", "f2": "9048 9248"},
}
_BOARDS = {
    (vendor, device): board
    for vendor, boards in _IDS_OF_BOARD.items()
    for board, devices in boards.items()
    for device in devices.split()
}
_F1_MANAGEMENT, _F2_MANAGEMENT = (_AWS, "1041"), (_AWS, "9248")
# Advantech and Arista put their own vendor IDs on cards that XRT drives.
_XRT_VENDORS = (_XILINX, _AWS, "13fe", "3475")
# Storage, network, multimedia, bridges (a Zynq's own root port), and buses such as CAN.
_CLASSES_OF_PRODUCTS = ("01", "02", "04", "06", "0c")
_SHELL_FILES = (
    "rom*/VBNV",
    "fpga_region/region*/dfl-fme.*/dfl-fme-region.*/fpga_region/region*/compat_id",
    "fpga/intel-fpga-dev.*/intel-fpga-fme.*/pr/interface_id",
)


def cards(functions: Sequence[Function]) -> list[FpgaCard]:
    """One entry a card, though most cards show several functions."""
    found: dict[str, FpgaCard] = {}
    for slot, members in _slots(functions).items():
        if any(map(_is_fpga, members)):
            entry = _describe(members)
            # A U30 has two chips, each in a slot of its own.
            serial = _first_text(members, ["xmc*/serial_num"]) if entry["board"] == "u30" else None
            found.setdefault(serial or slot, entry)
    return list(found.values())


def custom_designs(functions: Sequence[Function]) -> list[FpgaCard]:
    """A design keeps its chip maker's vendor ID, but so do finished products that were built on such a chip."""
    found: list[FpgaCard] = []
    for members in _slots(functions).values():
        first = members[0]
        is_product = first.device_class.startswith(_CLASSES_OF_PRODUCTS)
        if first.vendor_id in (_XILINX, "1172") and not is_product and not any(map(_is_fpga, members)):
            chip, board = card(first, _VENDORS[first.vendor_id]), f"custom-{first.device_id}"
            found.append({**chip, "board": board, "shell": None, "factory_image": False, "xrt": False})
    return found


def xrt(root: Path) -> Xrt:
    build = text_or_empty(root / "opt/xilinx/xrt/version.json")
    version = re.search(r'"BUILD_VERSION"\s*:\s*"([^"]+)"', build)
    loaded = (root / "sys/module/xocl").is_dir()
    tools = (root / folder / tool for folder in ("opt/xilinx/xrt/bin", "usr/bin") for tool in ("xbutil", "xrt-smi"))
    return {
        "installed": loaded or bool(build) or any(tool.exists() for tool in tools),
        "loaded": loaded,
        "version": version[1] if version else None,
    }


def inaccel_runtimes(root: Path) -> list[str]:
    """InAccel's pods take these from the host, and find no card without one."""
    return sorted(path.parent.name for path in root.glob("etc/inaccel/runtimes/*/inaccel.pc"))


def _slots(functions: Sequence[Function]) -> dict[str, list[Function]]:
    slots: dict[str, list[Function]] = {}
    for function in functions:
        bus, _, device = function.address.rpartition(".")[0].rpartition(":")
        # F1 manages a card through the device number after the card's own.
        if _ids(function) == _F1_MANAGEMENT:
            device = f"{int(device, 16) - 1:02x}"
        slots.setdefault(f"{bus}:{device}", []).append(function)
    return slots


def _ids(function: Function) -> tuple[str, str]:
    return function.vendor_id, function.device_id


def _is_fpga(function: Function) -> bool:
    return (
        _ids(function) in _BOARDS
        or (function.vendor_id, function.device_class) == (_XILINX, _ACCELERATOR_CLASS)
        or _xrt_calls_it(function, "user_pf")
        or _xrt_calls_it(function, "mgmt_pf")
    )


def _xrt_calls_it(function: Function, role: str) -> bool:
    return function.vendor_id in _XRT_VENDORS and (function.folder / role).exists()


def _describe(members: Sequence[Function]) -> FpgaCard:
    # A loaded AWS image gives the card's first function any IDs that it likes, but leaves this one alone.
    manager = next((each for each in members if _ids(each) in (_F1_MANAGEMENT, _F2_MANAGEMENT)), None)
    first = members[0] if manager else next(filter(_is_fpga, members))
    telling = manager or first
    users = [each for each in members if _xrt_calls_it(each, "user_pf")]
    shell = _first_text([*users, *members], _SHELL_FILES)
    named = re.match(r"[a-z]+_([a-z0-9]{1,20})[_-]", shell or "")
    factory_image = telling.vendor_id == _XILINX and telling.device_id.startswith("d0")
    return {
        **card(first, _VENDORS.get(telling.vendor_id, "xilinx")),
        "board": _BOARDS.get(_ids(telling)) or (named[1] if named else telling.device_id),
        "shell": None if factory_image else shell,
        "factory_image": factory_image,
        "xrt": bool(users),
    }


def _first_text(functions: Sequence[Function], patterns: Sequence[str]) -> str | None:
    paths = (path for function in functions for pattern in patterns for path in sorted(function.folder.glob(pattern)))
    return next(filter(None, (text_or_empty(path).strip() for path in paths)), None)
