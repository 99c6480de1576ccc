"""provider_catalog_info: the offerings of one provider or all that meet a need."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from ..._base.errors import InvalidInput
from ..._base.names import suggestion
from ..._input.fields import whole_number
from ..._input.options import read_option
from ..snapshot import Snapshot
from ..views import View, image_view, offering_views
from .offerings import AMD64, Offering
from .requirements import requirements_from
from .search import by_price, gpu_models


def search(snapshot: Snapshot, provider: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    needs, warnings = requirements_from(options), snapshot.store.warnings
    found: list[tuple[Offering, View]] = []
    images: list[View] = []
    models: set[str] = set()
    zones: list[str] = []
    for profile in [snapshot.profile(provider)] if provider else snapshot.profiles.values():
        catalog = snapshot.catalog(profile.name)
        offerings = catalog.offerings(profile)
        fitting = list(filter(needs.met_by, offerings))
        found += zip(fitting, offering_views(profile, catalog, fitting), strict=True)
        zones += profile.open_zones
        models.update(gpu_models(offerings))
        images += [
            image_view(profile, image)
            for image in catalog.images(profile)
            if needs.architecture in (None, image.architecture or AMD64)
            and (not needs.zone or (image.zone or needs.zone).lower() == needs.zone.lower())
        ]
    found.sort(key=lambda pair: by_price(needs, pair[0]))
    if needs.zone and needs.zone.lower() not in map(str.lower, zones):
        warnings.append(f"The zone {needs.zone} is unknown or disabled. {suggestion(needs.zone, zones)}")
    elif needs.gpu_model and not found:
        warnings.append(f"No instance type fits. The GPU models on offer are: {', '.join(sorted(models)) or 'none'}.")
    if len(currencies := {offering.currency for offering, _ in found if offering.currency}) > 1:
        warnings.append(f"The prices are in {' and '.join(sorted(currencies))}, and sorted as bare numbers.")
    answer = [view for _, view in found]
    if options.get("query"):
        answer = _queried(options["query"], answer)
    limit = read_option(options, "limit", whole_number) if "limit" in options else None
    return {"instance_types": answer[:limit] if isinstance(answer, list) else answer, "images": images}


def _queried(query: str, views: list[View]) -> Any:
    """It may start at the list, or name it."""
    try:
        return jmespath.search(query, {"instance_types": views} if "instance_types" in query else views)
    except (JMESPathError, TypeError, RecursionError) as error:
        raise InvalidInput(f"query failed: {error}\nWrite JMESPath, as in [?gpus >= `2`].name.") from None
