"""Which instance types, zones and images to try for a cloud node, in order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._base.errors import InvalidInput, NotFound
from .._base.names import shown, suggestion
from .catalog import Catalog, boots
from .offerings import AMD64, Image, Offering
from .profiles import Profile
from .search import Needs, cheapest_first, gpu_models

# The newest release for which NVIDIA has had driver packages for long.
USUAL_IMAGE = "ubuntu-24.04"


def candidates(profile: Profile, catalog: Catalog, needs: Needs, image: str | None) -> list[tuple[Offering, Image]]:
    """The cheapest first, and among equals the default zone."""
    offerings, images = catalog.offerings(profile), catalog.images(profile)
    fitting = cheapest_first(needs, offerings)
    if not fitting:
        raise _nothing_fits(profile, offerings, needs)
    choices = _images_called(image, images, needs)
    chosen = [(offering, next((each for each in choices if boots(each, offering)), None)) for offering in fitting]
    if bootable := [(offering, each) for offering, each in chosen if each]:
        return bootable
    first = fitting[0]
    raise NotFound(
        f"{profile.name} has no image {f'{shown(image)} ' if image else ''}for {first.name}, which is "
        f"{first.architecture or AMD64}, in {first.zone}. Choose another image, or add one with provider_catalog."
    )


def _images_called(wanted: str | None, images: Sequence[Image], needs: Needs) -> list[Image]:
    if not wanted:
        ubuntu = [image for image in images if image.name_label.startswith("ubuntu-")]
        if not ubuntu and len(labels := sorted({image.name_label for image in images})) > 1:
            raise InvalidInput(f"There is no Ubuntu image to fall back on. Give image, one of: {', '.join(labels)}.")
        newest_first = sorted(ubuntu or images, key=lambda image: image.name_label, reverse=True)
        return sorted(newest_first, key=lambda image: image.name_label != USUAL_IMAGE)
    if listed := [image for image in images if wanted.lower() in (image.name_label, (image.name or "").lower())]:
        return listed
    # An id that the catalog lacks goes to the cloud, which checks it against the type's architecture.
    architectures = ("amd64", "arm64") if needs.instance_type else (needs.architecture,)
    return [Image(wanted, wanted, architecture=architecture) for architecture in architectures]


def _nothing_fits(profile: Profile, offerings: Sequence[Offering], needs: Needs) -> NotFound | InvalidInput:
    names = {offering.name.lower(): offering.name for offering in offerings}
    if not profile.open_zones:
        return InvalidInput(f"{profile.name} is disabled, or all its zones are, so it offers nothing. Enable it.")
    if needs.zone and needs.zone.lower() not in map(str.lower, profile.open_zones):
        zones = ", ".join(profile.open_zones)
        return InvalidInput(
            f"The zone {shown(needs.zone)} of {profile.name} is unknown or disabled. Use one of: {zones}."
        )
    if not offerings:
        return NotFound(f"{profile.name} has no instance types. Discover or add them with provider_catalog.")
    if needs.instance_type and needs.instance_type.lower() not in names:
        advice = suggestion(needs.instance_type, names.values())
        return NotFound(f"The catalog of {profile.name} has no type {shown(needs.instance_type)}. {advice}")
    if needs.max_price is not None and (dearer := cheapest_first(replace(needs, max_price=None), offerings)):
        price = needs.price(dearer[0])
        cost = (
            "has no price. Enter one with provider_catalog" if price is None else f"costs {price:g} an hour. Raise it"
        )
        return NotFound(f"Nothing that fits is within max_price: the cheapest, {dearer[0].name}, {cost}.")
    if needs.spot and any(map(needs.fits, offerings)):
        return NotFound(f"Nothing on {profile.name} that fits can be had as spot. Leave spot out.")
    models = f" Its GPU models are: {', '.join(gpu_models(offerings)) or 'none'}." if needs.gpu_model else ""
    where = f" in {needs.zone}" if needs.zone else ""
    return NotFound(
        f"No instance type of {profile.name} fits{where}.{models} provider_catalog_info lists what there is."
    )
