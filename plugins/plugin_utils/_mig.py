"""What the filter mig_layout and the test mig_fits share."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._base.errors import FleetError, InvalidInput
from ..module_utils._base.names import shown
from ..module_utils._hardware.mig.counts import placed_on, read_counts, read_placements
from ..module_utils._hardware.mig.custom_cards import read_geometry
from ..module_utils._hardware.mig.lookup import cards_from, required_card
from ..module_utils._input.fields import Fields, Nested
from ..module_utils._input.options import read_options


def _major_version(text: str) -> int:
    match = re.fullmatch(r"[RrVv]?([0-9]{3,4})(\.[0-9]+)*", text)
    if not match:
        raise InvalidInput(f"{shown(text)} is no driver version. Write it as 550 or 550.54.15.")
    return int(match[1])


_ARGUMENTS = Fields(
    {
        "layout": Nested(lambda data: read_placements(data) if isinstance(data, list) else read_counts(data)),
        "product": str,
        "driver": _major_version,
        "geometry": Nested(read_geometry),
    },
    required=("product",),
)


def placements(layout: Any, product: Any, driver: Any, geometry: Any) -> list[dict[str, Any]]:
    if layout is None or (isinstance(layout, str) and not layout.strip()):
        raise InvalidInput("layout is missing. Give counts such as {3g.40gb: 1}, or a list of {profile, start}.")
    given = read_options(_ARGUMENTS, {"layout": layout, "product": product, "driver": driver, "geometry": geometry})
    card = required_card(given["product"], cards_from(given["geometry"] or ()))
    return [
        {"profile": each.profile, "start": each.start, "size": profile.memory_slices}
        for each in placed_on(card, given["layout"] or {}, given["driver"])
        if (profile := card.profile(each.profile))
    ]


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except FleetError as error:
        cause = f" (cause: {error.details['cause']})" if "cause" in error.details else ""
        raise AnsibleFilterError(f"{error}{cause}") from None
