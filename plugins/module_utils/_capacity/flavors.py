"""GPU flavors by the names that people use, and the resource names behind them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from .._base.errors import InvalidInput
from .._base.names import folded, shown
from .._hardware.mig.cards import as_in_mig
from .._hardware.model import DiscoveredNode

_SHARED = "-shared"
# The flavor of each name that gpu_flavor has given.
ShortNames = Mapping[str, str]


def resolve(text: str, known: Collection[str], option: str = "gpus", short_names: ShortNames | None = None) -> str:
    """`A100/1g.10gb` will do where it can mean only one flavor. One that nobody knows stays as it is."""
    if exact := [flavor for flavor in known if _spelling(flavor) == _spelling(text)]:
        return exact[0]
    name, slash, profile = text.partition("/")
    if meant := (short_names or {}).get(name.strip().lower()):
        # Just that flavor, even where another is near it.
        spelt = meant + slash + profile
        return next((flavor for flavor in known if _spelling(flavor) == _spelling(spelt)), spelt)
    words, variant = _parts(text)
    close = sorted(flavor for flavor in known if words and words <= _parts(flavor)[0] and variant == _parts(flavor)[1])
    if len(close) > 1:
        raise InvalidInput(f"{option} has {shown(text)}, which could be {' or '.join(close)}. Write the one you mean.")
    return close[0] if close else text


def resources_by_flavor(nodes: Iterable[DiscoveredNode]) -> dict[str, set[str]]:
    names = defaultdict(set)
    for node in nodes:
        for each in node["flavors"]:
            names[each["flavor"]].add(each["resource"])
    return dict(names)


def _spelling(flavor: str) -> str:
    """Punctuation does not count, but 1g.24gb+me is not 1g.24gb-me."""
    return folded(as_in_mig(flavor.lower()).replace("gb+", "gbplus"))


def _parts(flavor: str) -> tuple[set[str], tuple[str, bool]]:
    """The product's words; and the MIG profile with whether it is shared, which must match exactly."""
    product, _, profile = flavor.lower().removesuffix(_SHARED).partition("/")
    return set(re.findall("[a-z0-9]+", product)), (as_in_mig(profile), flavor.lower().endswith(_SHARED))
