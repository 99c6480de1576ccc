"""What mig_plan is asked for: a layout card by card, an entry of a mig-parted file, or a demand."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._base.errors import InvalidInput, NotFound
from .._base.names import shown, suggestion
from .._capacity.fields import named_counts
from .._capacity.flavors import ShortNames, resolve
from .._hardware.mig.cards import Card
from .._hardware.mig.counts import read_counts, read_placements
from .._hardware.mig.layouts import Placement, profile_name
from .._input.fields import Fields, ListOf, MapOf, Nested, flag, whole_number
from .._input.files import read_text
from .._input.locations import Findings, Place
from .._input.options import as_texts
from .._input.yaml_documents import read_documents
from .layouts import MOST_CARDS
from .parted import Group, pci_id_in

_ONE_FORM = "needs exactly one of slices, placements and whole: true."


@dataclass(frozen=True)
class CardRequest:
    """`indices` is None for all cards, and `layout` for a whole one. Profiles are as typed."""

    indices: Collection[int] | None
    layout: dict[str, int] | list[Placement] | None


def _indices(data: Any) -> list[int] | None:
    """`3`, `[0, 1]`, `0-3, 6` or `all`."""
    text = ",".join(map(str, data)) if isinstance(data, list) else str(data)
    if text.strip().lower() == "all":
        return None
    indices: list[int] = []
    for part in re.split("[,;]", text):
        first, _, last = (each.strip() for each in part.partition("-"))
        if not (first and whole_number(first) <= whole_number(last or first) < MOST_CARDS):
            raise InvalidInput(f"{shown(text)} names no cards. Give indices from 0, such as 0, [0, 1], 0-3 or all.")
        indices += range(whole_number(first), whole_number(last or first) + 1)
    return indices


def _device_filter(data: Any) -> list[str]:
    texts = [str(each) for each in (data if isinstance(data, list) else [data])]
    if odd := [text for text in texts if not re.match("(0x)?[0-9a-f]{4}", text, re.IGNORECASE)]:
        raise InvalidInput(f"{shown(odd[0])} is no PCI ID. Write it like 0x20B210DE.")
    return [pci_id_in(text) for text in texts]


_CARD = Fields(
    {"index": Nested(_indices), "slices": Nested(read_counts), "placements": Nested(read_placements), "whole": flag},
    required=("index",),
)
_GROUP = Fields(
    {
        "devices": Nested(_indices),
        "device-filter": Nested(_device_filter),
        "mig-enabled": flag,
        "mig-devices": MapOf(whole_number),
    },
    required=("devices", "mig-enabled"),
)


def read_list(name: str, value: Any, fields: Fields) -> list[dict[str, Any]]:
    """An option that is a list of mappings or, as a survey gives it, the same as YAML or JSON text."""
    findings, data = Findings(), as_texts(value)
    if isinstance(data, str):
        documents = [document for _, document in read_documents(data, name, findings)]
        data = [item for each in documents for item in (each if isinstance(each, list) else [each])]
        if findings.faults:
            advice = "If it was cut off at a space, as -e key=value does, give it as -e '{\"key\": ...}' or -e @FILE."
            raise InvalidInput(f"{findings.faults[0]} The text was {shown(value)}. {advice}")
    problems: list[str] = []
    items = Fields({name: ListOf(fields)}).read({name: data if isinstance(data, list) else [data]}, problems)
    findings.faults += problems
    findings.raise_faults()
    return list(items[name])


def read_cards(value: Any) -> list[CardRequest]:
    requests = []
    for number, card in enumerate(read_list("cards", value, _CARD)):
        forms = [card[form] for form in ("slices", "placements") if form in card] + [None] * card.get("whole", False)
        if len(forms) != 1:
            raise InvalidInput(f"cards[{number}] {_ONE_FORM}")
        requests.append(CardRequest(card["index"], forms[0]))
    return requests


def read_entry(path: Path, name: str | None) -> list[Group]:
    """The file may also be the ConfigMap that holds it. With no `name`, it must have just one entry of its own."""
    findings = Findings()
    try:
        text = read_text(path)
    except InvalidInput as error:
        raise InvalidInput(f"{path} {error}") from None
    entries = _entries_in(text, str(path), findings)
    findings.raise_faults()
    if not entries:
        raise InvalidInput(f"{path} has no mig-configs. Give a mig-parted file, or the ConfigMap that holds one.")
    own = [each for each in entries if each not in ("all-disabled", "all-enabled")] or list(entries)
    if not name and len(own) > 1:
        raise InvalidInput(f"{path} has several entries. Choose one with entry. {suggestion('', own)}")
    name = name or own[0]
    if name not in entries:
        raise NotFound(f"{path} has no entry {shown(name)}. {suggestion(name, entries)}")
    place, entry = entries[name]
    problems: list[str] = []
    groups = Fields({"groups": ListOf(_GROUP)}, required=("groups",)).read({"groups": entry}, problems)
    problems += [
        f"groups[{number}] has mig-devices, but mig-enabled is false. Correct one of the two."
        for number, group in enumerate(groups.get("groups", ()))
        if any(group.get("mig_devices", {}).values()) and group.get("mig_enabled") is False
    ]
    findings.faults_of(place, name, problems)
    findings.raise_faults()
    return [
        Group(
            group["devices"],
            group.get("device_filter", ()),
            tuple(group.get("mig_devices", {}).items()) if group["mig_enabled"] else None,
        )
        for group in groups["groups"]
    ]


def _entries_in(text: str, file: str, findings: Findings) -> dict[str, tuple[Place, Any]]:
    entries: dict[str, tuple[Place, Any]] = {}
    for place, document in read_documents(text, file, findings):
        keys = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
        if isinstance(keys.get("mig-configs"), dict):
            found = {name: (place, entry) for name, entry in keys["mig-configs"].items()}
        elif isinstance(keys.get("data"), dict) and isinstance(inner := keys["data"].get("config.yaml"), str):
            found = _entries_in(inner, f"{file}, data.config.yaml", findings)
        else:
            continue
        for name in found.keys() & entries.keys():
            findings.fault(place, f"the entry {shown(name)} is there twice. Keep one.")
        entries |= found
    return entries


def possible_flavors(cards: Mapping[str, Card]) -> set[str]:
    """From the card of each product."""
    return {
        flavor
        for product, card in cards.items()
        for name in (*(profile.name for profile in card.profiles), *card.alternate_profile_names.values())
        for flavor in (product, f"{product}/{name}")
    }


def read_demand(
    value: Any, cards: Mapping[str, Card], others: Collection[str], short_names: ShortNames | None = None
) -> dict[str, int]:
    """`cards` are those of the pool by product, and `others` the flavors that it has besides."""
    try:
        counts = named_counts(as_texts(value))
    except InvalidInput as error:
        raise InvalidInput(f"demand {error}") from None
    if not counts:
        raise InvalidInput("demand is empty. Give a count for each flavor, as in A100/1g.10gb=14, A100=2.")
    demand, known = {}, {*possible_flavors(cards), *others}
    for text, count in counts.items():
        flavor = _flavor(text, cards, known, short_names)
        if flavor in demand:
            raise InvalidInput(f"demand names {flavor} twice. Keep one.")
        demand[flavor] = count
    return demand


def _flavor(text: str, cards: Mapping[str, Card], known: Collection[str], short_names: ShortNames | None) -> str:
    product, _, profile = (part.strip() for part in text.removeprefix("nvidia.com/").partition("/"))
    if re.match(r"(mig.?)?[0-9]g\.", product, re.IGNORECASE):
        if len(cards) != 1:
            raise InvalidInput(f"demand has {shown(text)}. Write PRODUCT/{product}. {suggestion('', sorted(cards))}")
        product, profile = next(iter(cards)), product
    if (flavor := resolve(f"{product}/{profile}" if profile else product, known, "demand", short_names)) in known:
        return flavor
    if profile and (meant := resolve(product, cards, "demand", short_names)) in cards:
        return f"{meant}/{profile_name(cards[meant], profile)}"
    products = sorted({flavor.partition("/")[0] for flavor in known})
    advice = suggestion(product, products) if products else "Put GPU nodes in it with serving_pool."
    raise NotFound(f"demand has {shown(text)}, which no node of the pool can offer. {advice}")
