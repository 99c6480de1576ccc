"""The option `headroom`: a percentage, units of any resources, or a list of both."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from .._base.errors import InvalidInput
from .._base.names import folded, is_label_key, shown
from .._base.quantities import quantity
from .._capacity.fields import named_counts, size
from .._input.fields import Fields, Nested, flag, number, whole_number
from .._input.options import as_texts
from .._input.variables import structured
from .model import CPU, DISK, MEMORY, Headroom

MOST_UNITS, MOST_ENTRIES, MOST_PERCENT = 10_000, 100, 200
_GPU = "nvidia.com/gpu"
_EXAMPLE = "Write it as 10%, or as units=2, cpu=1, memory=2Gi, with ';' between two of these."


def millicores(text: str) -> int:
    cores = quantity(text)
    if not 0 <= cores <= 100_000 or cores * 1000 % 1:
        raise InvalidInput(f"{shown(text)} is no number of cores. Write it as 2, 0.5 or 500m.")
    return int(cores * 1000)


def _percent(text: str) -> Fraction:
    percent = Fraction(str(number(text.removesuffix("%").strip())))
    if percent > MOST_PERCENT:
        raise InvalidInput(f"{shown(text)} is more than {MOST_PERCENT}%. Give less.")
    return percent


_ENTRY = Fields(
    {
        "units": whole_number,
        "cpu": millicores,
        "memory": size,
        "ephemeral_storage": size,
        "gpus": whole_number,
        "resources": Nested(named_counts),
        "percent": _percent,
        # Ocean's names, whose CPU is in thousandths and whose memory is in MiB.
        **dict.fromkeys(("numOfUnits", "cpuPerUnit", "memoryPerUnit", "gpuPerUnit"), whole_number),
        "autoHeadroomPercentage": _percent,
        "isAutoConfig": flag,
    }
)


def read_headroom(value: Any) -> Headroom:
    given = as_texts(structured(value.lstrip("\ufeff") if isinstance(value, str) else value))
    entries = [entry for each in (given if isinstance(given, list) else [given]) for entry in _entries(each)]
    if len(entries) > MOST_ENTRIES:
        raise InvalidInput(f"headroom has {len(entries):,} entries, and the most is {MOST_ENTRIES}. Merge some.")
    units, percents, problems = [], [], list[str]()
    for entry in entries:
        values = _ENTRY.read(_with_resources(entry), problems, "headroom.")
        if problems:
            raise InvalidInput("\n".join(problems))
        automatic = values.pop("auto_headroom_percentage", None)
        percents += [values.pop("percent", None), automatic if values.pop("is_auto_config", True) else None]
        if values:
            units.append(_units(values))
    if len(chosen := [each for each in percents if each]) > 1:
        raise InvalidInput("headroom has more than one percentage. Keep one.")
    if sum(count for count, _ in units) > MOST_UNITS:
        raise InvalidInput(f"headroom has more than {MOST_UNITS:,} units. Use fewer and larger ones.")
    return Headroom(tuple(each for each in units if each[0]), chosen[0] if chosen else Fraction(0))


def _entries(given: Any) -> list[Any]:
    """As text, `;` or YAML's `- ` parts one kind of unit from the next. A percentage may have a line of its own."""
    if not isinstance(given, str):
        return [] if given is None else [given]
    text = re.sub(r"#.*", "", given)
    parts = (part.strip() for part in re.split(r"(?m);|^[ \t]*- |^[ \t]*([0-9.]+ ?%)[ \t\r]*$", text) if part)
    return [
        {"percent": part} if re.fullmatch(r"[^=:]*%", part) else pairs(part, "headroom", _EXAMPLE)
        for part in parts
        if part not in ("", "0")
    ]


def pairs(text: str, option: str, example: str) -> dict[str, str]:
    """`a=1, b=2 Gi` or `a: 1 b: 2`."""
    before, *words = re.split(r"(?<![^\s,])([^\s,=:]+)\s*[=:]", text)
    found = {name: value.strip(", \t\r\n") for name, value in zip(words[::2], words[1::2], strict=True)}
    if before.strip() or not all(found.values()) or len(found) < len(words) / 2:
        raise InvalidInput(f"{option} has {shown(text)}, which does not give each name one value. {example}")
    return found


def _with_resources(entry: Any) -> Any:
    """A resource may stand beside `cpu`, as in a pod's requests."""
    if not isinstance(entry, dict) or not (named := {key: value for key, value in entry.items() if "/" in key}):
        return entry
    if any(folded(key) == "resources" for key in entry):
        raise InvalidInput(f"headroom has {shown(min(named))} beside resources. Move it in there.")
    return {key: value for key, value in entry.items() if key not in named} | {"resources": named}


def _units(values: Mapping[str, Any]) -> tuple[int, dict[str, int]]:
    resources = values.get("resources", {})
    for name in resources:
        if "/" not in name or not is_label_key(name):
            raise InvalidInput(f"headroom.resources has {shown(name)}. A resource reads like example.com/dongle.")
    amounts = {
        CPU: values.get("cpu", values.get("cpu_per_unit")),
        MEMORY: values.get("memory", values.get("memory_per_unit", 0) << 20),
        DISK: values.get("ephemeral_storage"),
        _GPU: values.get("gpus", values.get("gpu_per_unit")),
        **resources,
    }
    count = values.get("units", values.get("num_of_units", 1))
    if count and not any(amounts.values()):
        raise InvalidInput(f"headroom has units that hold nothing. {_EXAMPLE}")
    return count, {name: amount for name, amount in amounts.items() if amount}
