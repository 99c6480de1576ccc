"""Which instance types, zones and images to try for a cloud node, in order."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from ..._base.errors import InvalidInput, NotFound
from ..._base.names import shown, suggestion
from ..catalog.model import Catalog, boots
from ..catalog.offerings import AMD64, ARM64, FPGA, GPU, Image, Offering
from ..catalog.search import DEFAULT_MAX_PRICE, Requirements, cheapest_first, gpu_models
from ..catalog.vgpus import NEEDS_ITS_IMAGE
from ..profiles.model import OPENSTACK, Profile

# The newest release for which NVIDIA has had driver packages for long.
USUAL_IMAGE = "ubuntu-24.04"


def candidates(
    profile: Profile, catalog: Catalog, needs: Requirements, image: str | None
) -> list[tuple[Offering, Image]]:
    """All that fit and boot. The cheapest first, and among equals the default zone."""
    architectures = (AMD64, ARM64) if needs.instance_type else (needs.architecture or AMD64,)
    return _with_images(profile, _fitting(profile, catalog, needs), catalog, image, architectures)


def to_try(
    profile: Profile, catalog: Catalog, needs: Requirements, image: str | None, architectures: Collection[str]
) -> list[tuple[Offering, Image]]:
    """The candidates, without those that would surprise whoever asked. `architectures` are the cluster's."""
    if needs.instance_type:
        chosen = candidates(profile, catalog, needs, image)
    else:
        architectures = [needs.architecture] if needs.architecture else sorted(architectures)
        usual = _usual(profile, _fitting(profile, catalog, needs), needs, architectures)
        chosen = _with_images(profile, usual, catalog, image, architectures)
    if needs.max_price is not None:
        return chosen
    return [pair for pair in chosen if _at_most_twice(pair[0], chosen[0][0], needs.spot)]


def _fitting(profile: Profile, catalog: Catalog, needs: Requirements) -> list[Offering]:
    offerings = catalog.offerings(profile)
    if fitting := cheapest_first(needs, offerings):
        return fitting
    raise _nothing_fits(profile, offerings, needs)


def _usual(
    profile: Profile, fitting: list[Offering], needs: Requirements, architectures: Sequence[str]
) -> list[Offering]:
    def keep(is_usual: Callable[[Offering], object], why: Callable[[Offering], str]) -> list[Offering]:
        if kept := list(filter(is_usual, fitting)):
            return kept
        raise NotFound(f"Of what {profile.name} offers, {fitting[0].name} would do, but {why(fitting[0])}")

    fitting = keep(
        lambda each: (each.architecture or AMD64) in architectures,
        lambda each: (
            f"it is {each.architecture or AMD64}, not {' or '.join(architectures)}. Allow it with architecture."
        ),
    )
    fitting = keep(
        lambda each: not each.burstable,
        lambda _: "it is burstable: it includes only a part of each vCPU. Allow it with instance_type.",
    )
    if GPU in needs.kinds and not (needs.gpu_manufacturer or needs.gpu_model):
        fitting = keep(
            lambda each: all(card.is_set_up for card in each.accelerators or () if card.kind == GPU),
            lambda _: "onboard does not set up its GPU. Allow it with gpu_manufacturer.",
        )
    # An image may have been named for any type, so it does not show that a vGPU is meant.
    fitting = [each for each in fitting if not each.vgpu] or fitting
    if needs.max_price is not None:
        return fitting
    fitting = [each for each in fitting if {card.kind for card in each.accelerators or ()} <= needs.kinds] or fitting
    # A private cloud seldom has prices, and its quota is the bound.
    if profile.platform != OPENSTACK:
        fitting = keep(
            lambda each: needs.price(each) is not None,
            lambda _: "it has no price. Enter one with provider_catalog, or allow it with instance_type.",
        )
    return keep(
        lambda each: (needs.price(each) or 0) <= DEFAULT_MAX_PRICE,
        lambda each: f"it costs {needs.price(each):g} an hour. Allow more than {DEFAULT_MAX_PRICE} with max_price.",
    )


def _at_most_twice(later: Offering, first: Offering, spot: bool) -> bool:
    """In price or, where there is none, in size."""
    if (bound := first.hourly_cost(spot)) is not None:
        return (cost := later.hourly_cost(spot)) is not None and cost <= 2 * bound
    sizes = ((each.vcpus or 0, each.memory_mib or 0, each.cards(GPU), each.cards(FPGA)) for each in (later, first))
    return all(size <= 2 * first_size for size, first_size in zip(*sizes, strict=True))


def _with_images(
    profile: Profile, fitting: list[Offering], catalog: Catalog, image: str | None, architectures: Iterable[str]
) -> list[tuple[Offering, Image]]:
    if not image:
        if all(offering.vgpu for offering in fitting):
            raise NotFound(f"Of what {profile.name} offers, {fitting[0].name} would do, but {NEEDS_ITS_IMAGE}")
        fitting = [offering for offering in fitting if not offering.vgpu]
    choices = _images_called(image, catalog.images(profile), architectures)
    chosen = [(offering, next((each for each in choices if boots(each, offering)), None)) for offering in fitting]
    if bootable := [(offering, each) for offering, each in chosen if each]:
        return bootable
    first = fitting[0]
    raise NotFound(
        f"{profile.name} has no image {f'{shown(image)} ' if image else ''}for {first.name}, which is "
        f"{first.architecture or AMD64}, in {first.zone}. Choose another image, or add one with provider_catalog."
    )


def _images_called(wanted: str | None, images: Sequence[Image], architectures: Iterable[str]) -> list[Image]:
    if not wanted:
        ubuntu = [image for image in images if image.name_label.startswith("ubuntu-")]
        if not ubuntu and len(labels := sorted({image.name_label for image in images})) > 1:
            raise InvalidInput(f"There is no Ubuntu image to fall back on. Give image, one of: {', '.join(labels)}.")
        newest_first = sorted(ubuntu or images, key=lambda image: image.name_label, reverse=True)
        return sorted(newest_first, key=lambda image: image.name_label != USUAL_IMAGE)
    if listed := [image for image in images if wanted.lower() in (image.name_label, (image.name or "").lower())]:
        return listed
    # An id that the catalog lacks goes to the cloud, which checks it against the type's architecture.
    return [Image(wanted, wanted, architecture=architecture) for architecture in architectures]


def _nothing_fits(profile: Profile, offerings: Sequence[Offering], needs: Requirements) -> NotFound | InvalidInput:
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
        # The order leaves out a burstable type's surplus, which the limit counts.
        priced = (each for each in dearer if each.hourly_cost(needs.spot) is not None)
        cheapest = min(priced, key=lambda each: each.hourly_cost(needs.spot) or 0, default=dearer[0])
        price = cheapest.hourly_cost(needs.spot)
        cost = (
            "has no price. Enter one with provider_catalog" if price is None else f"costs {price:g} an hour. Raise it"
        )
        return NotFound(f"Nothing that fits is within max_price: the cheapest, {cheapest.name}, {cost}.")
    if needs.spot and any(map(needs.fits, offerings)):
        return NotFound(f"Nothing on {profile.name} that fits can be had as spot. Leave spot out.")
    models = f" Its GPU models are: {', '.join(gpu_models(offerings)) or 'none'}." if needs.gpu_model else ""
    where = f" in {needs.zone}" if needs.zone else ""
    return NotFound(
        f"No instance type of {profile.name} fits{where}.{models} provider_catalog_info lists what there is."
    )
