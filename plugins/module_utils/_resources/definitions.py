"""Extended resource definitions, and what they give a machine of some type."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from .._base.errors import InvalidInput
from .._base.names import shown
from .._base.quantities import quantity

ANY_TYPE = "*"
# Kubernetes checks a count as thousandths in 64 bits.
_MOST = 8 << 50
# Between digits a separator tells types apart, as in Standard_E4-2s_v3.
_SEPARATORS = re.compile(r"(?<![0-9])-|-(?![0-9])")


@dataclass(frozen=True)
class Definition:
    """`mapping` has instance types and quantities as they were written.

    `override_reason` says why this mapping may give less than is granted.
    """

    id: str
    name: str
    resource: str
    mapping: Mapping[str, str]
    override_reason: str | None = None

    @cached_property
    def counts(self) -> dict[str, int]:
        return {type_key(instance_type): whole_count(text) for instance_type, text in self.mapping.items()}

    def count_for(self, instance_type: str | None) -> int:
        return self.counts.get(type_key(instance_type or ANY_TYPE), self.counts.get(ANY_TYPE, 0))


def resources_for(definitions: Iterable[Definition], instance_type: str | None) -> dict[str, int]:
    """What a machine of this type gets. One of unknown type gets the defaults."""
    return {each.resource: count for each in definitions if (count := each.count_for(instance_type))}


def type_key(instance_type: str) -> str:
    """What `Jetson AGX Orin`, `JetsonAGXOrin` and the label value `jetson-agx-orin` have in common."""
    return _SEPARATORS.sub("", re.sub(r"[\s_-]+", "-", instance_type.lower()))


def whole_count(text: str) -> int:
    try:
        count = quantity(text)
    except InvalidInput:
        count = None
    if count is None or count.denominator != 1 or not 0 <= count <= _MOST:
        raise InvalidInput(f"{shown(text)} is not a whole quantity from 0 to 8Pi. Write it as 4, 2k or 2Ki.")
    return int(count)
