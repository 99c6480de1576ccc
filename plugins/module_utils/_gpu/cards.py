"""Each of a host's NVIDIA cards by itself: which driver can run it, and why one is left out."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._base.findings import Finding
from .._node.facts.model import Gpu, NodeFacts
from .._node.facts.pci import FIRST_BLACKWELL, PASSED_THROUGH

LAST_BRANCH_WITH_PRE_TURING = 580
_LAST_BRANCH_WITH_KEPLER = 470
_FIRST_BRANCH_WITH_CUDA_13 = 580
# PCI device IDs rise with each generation.
_FIRST_MAXWELL, _FIRST_TURING = "1340", "1e00"
_GRACE_HOPPER = ("2342", "2348")
_ID = re.compile(r"(?:(?:0x)?10de:)?(?:0x)?([0-9a-f]{4})")
_ADDRESS = re.compile(r"(?:(?:0000)?([0-9a-f]{4,5}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")
IGNORE_IT = "Name it in nvidia_toolkit_ignored_cards if it is not meant for pods."


@dataclass(frozen=True)
class Driver:
    """`open_modules` is None where that is not known."""

    branch: int
    open_modules: bool | None

    def why_not(self, card: Gpu) -> str | None:
        """Why it cannot run the card."""
        if is_kepler(card) and self.branch > _LAST_BRANCH_WITH_KEPLER:
            return "is too old for current drivers"
        if is_pre_turing(card) and self.branch > LAST_BRANCH_WITH_PRE_TURING:
            return f"is older than Turing, and branch {self.branch} has dropped it"
        if is_pre_turing(card) and self.open_modules:
            return "is older than Turing and needs the closed kernel modules, but this host's are the open ones"
        if needs_open_modules(card) and self.open_modules is False:
            return "needs the open kernel modules, but this host's are the closed ones"
        return None


def named(card: Gpu) -> str:
    return f"the card 10de:{card['device_id']} at {card['address']}"


def is_kepler(card: Gpu) -> bool:
    """Or older."""
    return card["device_id"] < _FIRST_MAXWELL


def is_pre_turing(card: Gpu) -> bool:
    return card["device_id"] < _FIRST_TURING


def needs_open_modules(card: Gpu) -> bool:
    return card["device_id"] >= FIRST_BLACKWELL or card["device_id"] in _GRACE_HOPPER


def spelled(name: str) -> str | None:
    """A PCI address or a device ID as the kernel writes it. None for anything else."""
    if found := _ID.fullmatch(name.lower()):
        return found[1]
    found = _ADDRESS.fullmatch(name.lower())
    return f"{found[1] or '0000'}:{found[2]}" if found else None


def is_ignored(card: Gpu, ignored: Sequence[str]) -> bool:
    return any(spelled(name) in (card["address"], card["device_id"]) for name in ignored)


def wanted(facts: NodeFacts, ignored: Sequence[str]) -> list[Gpu]:
    return [card for card in facts["gpus"] if card["driver"] not in PASSED_THROUGH and not is_ignored(card, ignored)]


def present_driver(facts: NodeFacts) -> Driver | None:
    nvidia = facts["nvidia"]
    branch = (nvidia["driver_installed"] or nvidia["driver_loaded"] or "").partition(".")[0]
    return Driver(int(branch), nvidia["open_modules"]) if branch.isdecimal() else None


def driver_for(cards: Sequence[Gpu], branch: int) -> Driver:
    """The open modules, unless a card needs the closed ones and no newer card needs the open."""
    old = [card for card in cards if is_pre_turing(card) and not Driver(branch, False).why_not(card)]
    return Driver(branch, not old or any(map(needs_open_modules, cards)))


def fits_sample(facts: NodeFacts) -> bool:
    """Whether the GPU Operator's own CUDA sample can run here. It is built with CUDA 13, which starts at Turing."""
    driver = present_driver(facts)
    driven = [card for card in wanted(facts, ()) if not is_kepler(card) and not (driver and driver.why_not(card))]
    is_old = driver and driver.branch < _FIRST_BRANCH_WITH_CUDA_13
    return not (facts["jetson"] or is_old or any(map(is_pre_turing, driven)))


def check_ignored(ignored: Sequence[str]) -> list[Finding]:
    remedy = "Give PCI addresses or IDs in quotes, such as '0000:65:00.0' or '10de:1cb3'. `lspci -Dnn` shows both."
    return [
        Finding("config", f"nvidia_toolkit_ignored_cards has {name!r}", remedy, code="invalid_input")
        for name in ignored
        if not spelled(name)
    ]


def check_set_aside(facts: NodeFacts, ignored: Sequence[str]) -> list[Finding]:
    """No card goes unused without a word, unless the user has named it."""
    findings = []
    for card in facts["gpus"]:
        if is_ignored(card, ignored):
            continue
        if card["driver"] in PASSED_THROUGH:
            findings.append(_warning(f"{named(card)} is left out, as it is bound to {card['driver']}"))
        elif facts["jetson"]:
            findings.append(_warning(f"{named(card)} is left out, as on a Jetson only the integrated GPU is set up"))
    if ignored and facts["gpus"] and not any(is_ignored(card, ignored) for card in facts["gpus"]):
        there = ", ".join(map(named, facts["gpus"]))
        findings.append(_warning("nvidia_toolkit_ignored_cards names none of its cards", f"It has {there}."))
    return findings


def check_served(facts: NodeFacts, ignored: Sequence[str], driver: Driver) -> list[Finding]:
    """The driver passes over a card that it cannot run, and so do we, as long as another is left."""
    cards = wanted(facts, ignored)
    reasons = [(card, driver.why_not(card)) for card in cards]
    is_left = not all(why for _, why in reasons)
    findings = [
        Finding("cards", f"{named(card)} {why}{', so it is left out' * is_left}", IGNORE_IT, blocking=not is_left)
        for card, why in reasons
        if why
    ]
    if any(card["driver"] == "nvidia" for card in cards):
        remedy = f"`dmesg | grep NVRM` on the device says why. {IGNORE_IT}"
        unbound = (card for card, why in reasons if not why and card["driver"] != "nvidia")
        findings += [Finding("cards", f"the driver has not taken {named(card)}", remedy) for card in unbound]
    driven = (card for card in wanted(facts, ()) if is_ignored(card, ignored) and not driver.why_not(card))
    problem = "{} is ignored, but the driver runs it, so the device plugin will offer it to pods"
    remedy = "To keep pods off it, bind it to pci-stub or vfio-pci."
    return findings + [_warning(problem.format(named(card)), remedy) for card in driven]


def _warning(problem: str, remedy: str = IGNORE_IT) -> Finding:
    return Finding("cards", problem, remedy, blocking=False)
