"""The cards that MIG can partition, and their profiles. Only the H200's were read from a card.

Names and PCI IDs are those of NVIDIA's driver (595.45). A card's `evidence` is for its start slots, and its
`profile_source` for the names of its profiles.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ..._base.names import folded

_GUIDE = "NVIDIA's MIG user guide"
_OPERATOR = "the GPU Operator's MIG configuration"
_VGPU = "the driver's names for vGPU types"
_BOTH = f"{_OPERATOR} and {_VGPU}"
_HALVES = "Slots 0 and 1 stand for the halves: the driver's own numbers are not known."
_SUFFIXES = re.compile(r"(-MIG-.*|-SHARED)$")


@dataclass(frozen=True)
class Profile:
    """An instance fills `memory_slices` slots from its start. Its name means this only on its own card."""

    name: str
    compute_slices: int
    memory_slices: int
    start_slots: tuple[int, ...]
    max_instances: int
    min_driver: int | None = None

    @property
    def nominal_memory_mib(self) -> int:
        return int(self.name.partition(".")[2].partition("gb")[0]) * 1024


@dataclass(frozen=True)
class Card:
    id: str
    products: Mapping[str, tuple[str, ...]] = field(hash=False)
    """The driver's names for each PCI device ID."""
    compute_capability: str | None
    profiles: tuple[Profile, ...]
    profile_source: str
    evidence: str = "inferred"
    """For the start slots: real-lgipp (a real card's), nvidia-mock (go-nvml's), inferred, or supplied by the user."""
    at_most_one_of: tuple[str, ...] = ()
    """Inferred: each of these profiles takes the card's only optical flow engine."""
    min_driver_for_4g_with_3g: int | None = None
    alternate_profile_names: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Some systems use the values in place of the keys. No node uses both."""
    note: str = ""
    supplied_names: tuple[str, ...] = ()
    """A user's card does not say which name goes with which PCI ID, and may have no ID."""

    @property
    def product_names(self) -> tuple[str, ...]:
        known = dict.fromkeys(f"NVIDIA {name}" for names in self.products.values() for name in names)
        return (*known, *self.supplied_names)

    @property
    def pci_device_ids(self) -> tuple[str, ...]:
        return tuple(self.products)

    @property
    def compute_slices(self) -> int:
        return self.profiles[-1].compute_slices

    @property
    def memory_slices(self) -> int:
        return self.profiles[-1].memory_slices

    @property
    def nominal_memory_mib(self) -> int:
        return self.profiles[-1].nominal_memory_mib

    def profile(self, name: str) -> Profile | None:
        """By its name or its alternate name."""
        alternates = self.alternate_profile_names
        return next((each for each in self.profiles if name in (each.name, alternates.get(each.name))), None)

    def pci_ids_of(self, product: str) -> tuple[str, ...]:
        """The IDs that a product of this name can have: all the card's, if the name does not narrow them."""
        wanted = lookup_key(product)
        named = tuple(pci_id for pci_id, names in self.products.items() if wanted in map(lookup_key, names))
        return named or self.pci_device_ids


def _seven(eighth: int, quarter: int, half: int, whole: int, gated: bool = False) -> tuple[Profile, ...]:
    """Seven compute slices over eight slots, from the GB in the names. The first cards are older than two profiles."""
    return (
        Profile(f"1g.{eighth}gb", 1, 1, tuple(range(7)), 7),
        Profile(f"1g.{eighth}gb+me", 1, 1, tuple(range(7)), 1, 470 if gated else None),
        Profile(f"1g.{quarter}gb", 1, 2, (0, 2, 4, 6), 4, 525 if gated else None),
        Profile(f"2g.{quarter}gb", 2, 2, (0, 2, 4), 3),
        Profile(f"3g.{half}gb", 3, 4, (0, 4), 2),
        Profile(f"4g.{half}gb", 4, 4, (0,), 1),
        Profile(f"7g.{whole}gb", 7, 8, (0,), 1),
    )


def _even(slices: int, slots: int, names: str, **min_drivers: int) -> tuple[Profile, ...]:
    """Cards whose profiles divide them evenly. Media engines go to one instance only."""
    profiles = []
    for name in names.split():
        compute = int(name[0])
        size = slots * compute // slices
        profile = Profile(name, compute, size, tuple(range(0, slots, size)), slices // compute)
        if "+me" in name:
            profile = replace(profile, max_instances=1, min_driver=min_drivers.get(f"me_{compute}g"))
        profiles.append(profile)
    return tuple(profiles)


_40GB, _80GB_AMPERE = _seven(5, 10, 20, 40, gated=True), _seven(10, 20, 40, 80, gated=True)
_80GB, _94GB, _96GB = _seven(10, 20, 40, 80), _seven(12, 24, 47, 94), _seven(12, 24, 48, 96)
_141GB = _seven(18, 35, 71, 141)
_RTX_24GB = "1g.24gb 1g.24gb+me 1g.24gb+gfx 1g.24gb+me.all 1g.24gb-me 2g.48gb 2g.48gb+gfx"

CARDS = (
    Card(
        "a30",
        {"20b7": ("A30",)},
        "8.0",
        _even(4, 4, "1g.6gb 1g.6gb+me 2g.12gb 2g.12gb+me 4g.24gb", me_1g=470, me_2g=525),
        _GUIDE,
        "real-lgipp",
        at_most_one_of=("1g.6gb+me", "2g.12gb+me"),
    ),
    Card(
        "a100-40gb",
        {"20b0": ("A100-SXM4-40GB", "A100-PG509-200"), "20b1": (), "20f1": ("A100-PCIE-40GB",)},
        "8.0",
        _40GB,
        _GUIDE,
        "real-lgipp",
        min_driver_for_4g_with_3g=510,
    ),
    Card(
        "a100-80gb",
        {"20b2": ("A100-SXM4-80GB", "PG509-210"), "20b5": ("A100 80GB PCIe",)},
        "8.0",
        _80GB_AMPERE,
        _GUIDE,
        "nvidia-mock",
        min_driver_for_4g_with_3g=510,
    ),
    Card(
        "a800-40gb",
        {"20f6": ("A800 40GB Active",), "20bd": ("A800-SXM4-40GB",)},
        "8.0",
        _40GB,
        _BOTH,
        note="No source has the profiles of the SXM4 card. They are inferred from its chip and memory.",
    ),
    Card(
        "a800-80gb",
        {"20f3": ("A800-SXM4-80GB",), "20f5": ("A800 80GB PCIe", "A800 80GB PCIe LC")},
        "8.0",
        _80GB_AMPERE,
        _OPERATOR,
    ),
    Card(
        "pg506-96gb",
        {"20b6": ("PG506-232",)},
        "8.0",
        _96GB,
        _OPERATOR,
        note="Its source names only 1g.12gb, 2g.24gb and 3g.48gb. The rest is inferred.",
    ),
    Card("h100-80gb", {"2330": ("H100 80GB HBM3",), "2331": ("H100 PCIe",)}, "9.0", _80GB, _GUIDE, "real-lgipp"),
    Card("h800-80gb", {"2322": ("H800 PCIe",), "2324": ("H800",)}, "9.0", _80GB, _BOTH),
    Card("h100-94gb", {"2321": ("H100 NVL",), "2339": ("H100",)}, "9.0", _94GB, f"{_GUIDE} and {_VGPU}"),
    Card("h800-nvl", {"233a": ("H800 NVL",)}, "9.0", _94GB, _BOTH),
    Card("h100-96gb", {"233d": ()}, "9.0", _96GB, _OPERATOR),
    Card("gh200-96gb", {"2342": ("GH200 120GB", "GH200 480GB")}, "9.0", _96GB, _GUIDE),
    Card("h20", {"2329": ("H20",)}, "9.0", _96GB, _BOTH),
    Card("h20-3e", {"232c": ("H20-3e",)}, "9.0", _141GB, _VGPU),
    Card("h200", {"2335": ("H200",), "233b": ("H200 NVL",)}, "9.0", _141GB, _GUIDE, "real-lgipp"),
    Card("gh200-144gb", {"2348": ("GH200 144G HBM3e",)}, "9.0", _seven(18, 36, 72, 144), _OPERATOR),
    Card("b200", {"2901": ("B200",)}, "10.0", _seven(23, 45, 90, 180), _GUIDE),
    Card(
        "gb200",
        {"2941": ("GB200",)},
        "10.0",
        _seven(23, 47, 93, 186),
        _OPERATOR,
        alternate_profile_names={
            "1g.23gb": "1g.24gb",
            "1g.23gb+me": "1g.24gb+me",
            "3g.93gb": "3g.95gb",
            "4g.93gb": "4g.95gb",
            "7g.186gb": "7g.189gb",
        },
        note="Of the alternate names, only 1g.24gb is known from a real system.",
    ),
    Card("b300", {"3182": ("B300 SXM6 AC",)}, None, _seven(34, 67, 135, 269), _BOTH),
    Card("gb300", {"31c2": ("GB300",)}, None, _seven(35, 70, 139, 278), _OPERATOR, note="Not the DGX Station's."),
    Card(
        "rtx-pro-6000-blackwell",
        {
            "2bb5": ("RTX PRO 6000 Blackwell Server Edition",),
            "2bb1": ("RTX PRO 6000 Blackwell Workstation Edition",),
            "2bb4": ("RTX PRO 6000 Blackwell Max-Q Workstation Edition",),
        },
        "12.0",
        _even(4, 12, f"{_RTX_24GB} 2g.48gb+me.all 2g.48gb-me 4g.96gb 4g.96gb+gfx"),
        _GUIDE,
        "real-lgipp",
        at_most_one_of=("1g.24gb+me", "1g.24gb+me.all", "2g.48gb+me.all"),
        note="Inferred: +me.all leaves no media engine, so only -me profiles fit beside it.",
    ),
    Card(
        "rtx-pro-5000-blackwell-48gb",
        {"2bb3": ("RTX PRO 5000 Blackwell",)},
        "12.0",
        _even(2, 2, _RTX_24GB),
        _GUIDE,
        at_most_one_of=("1g.24gb+me", "1g.24gb+me.all"),
        note=f"{_HALVES} The 72GB card shares this ID, and its profiles are not known.",
    ),
    Card(
        "rtx-pro-4500-blackwell",
        {"2c31": ("RTX PRO 4500 Blackwell",)},
        "12.0",
        _even(2, 2, "1g.16gb 1g.16gb+gfx 1g.16gb+me.all 1g.16gb-me 2g.32gb 2g.32gb+gfx"),
        _GUIDE,
        note=f"{_HALVES} Which editions have MIG is not verified.",
    ),
)


def bare_product(label: str) -> str:
    """A product label without what GPU feature discovery adds for MIG and sharing."""
    return _SUFFIXES.sub("", label)


def as_in_kubernetes(profile: str) -> str:
    """Labels and resource names cannot hold a plus."""
    return profile.replace("+", ".")


def as_in_mig(profile: str) -> str:
    return profile.replace("gb.", "gb+", 1)


def lookup_key(text: str) -> str:
    # Older drivers leave the maker out.
    return folded(bare_product(text)).removeprefix("nvidia")


def lookup_keys(card: Card) -> set[str]:
    pci_ids = (form.format(pci_id) for pci_id in card.products for form in ("{}", "0x{}", "10de:{}", "0x{}10de"))
    return set(map(lookup_key, (card.id, *card.product_names, *pci_ids)))


_BY_KEY = {key: card for card in CARDS for key in lookup_keys(card)}


@lru_cache(maxsize=256)
def card_for(text: str) -> Card | None:
    """By product label, marketing name, `id` or PCI ID. Never by a prefix: an H100 is not an H100 PCIe."""
    # "NVIDIA H100" is the driver's name for one rare card, but whoever types just H100 means the family.
    return None if folded(text) == "h100" else _BY_KEY.get(lookup_key(text))
