"""A node's NVIDIA GPUs: the cards, and the devices that they are advertised as."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._kube.node_resources import Advertised, number
from .dra import DRA, DraGpus
from .gpus import SHARED, UNNAMED, add_flavor, no_gpus
from .hints import Hint, pci_devices
from .mig.cards import Card, as_in_kubernetes, bare_product, card_for
from .mig.entries import Entries, cards_in_entry
from .model import Gpus
from .offers import GKE_PARTITION, GPU, MIG, RENAMED, Offer, is_invalid, offers
from .products import vgpu_share

_FROM_TABLE = "Looked up in the table of MIG cards, not read from the node."
# Other plugins' parts of a card. They are granted as resources, in those plugins' units.
_OTHER_SHARES = ("volcano.sh/vgpu-number", "volcano.sh/gpu-memory", "aliyun.com/gpu-mem", "tencent.com/vcuda-core")


def nvidia_gpus(
    labels: Mapping[str, str], hint: Hint | None, has: Advertised, entries: Entries, dra: DraGpus | None
) -> Gpus:
    seen = [name for name in has.capacity if name in (GPU, GPU + RENAMED) or name.startswith(MIG)]
    if dra:
        hint = Hint("the DRA driver's ResourceSlices", dra.product, dra.cards, dra.memory_mib)
    other = next(filter(has.total, _OTHER_SHARES), None)
    is_labelled = labels.get(f"{GPU}.product") or number(labels.get(f"{GPU}.count"))
    if not (hint or other or is_labelled or any(map(has.total, seen))):
        return no_gpus(seen)
    hint = hint or Hint("")
    gpus: Gpus = {**no_gpus(), "gpu_manufacturer": "NVIDIA"}
    card = _identify(gpus, labels, hint)
    live = [_with_replicas(gpus, offer, hint, has) for offer in offers(labels, has)]
    _read_memory(gpus, labels, hint, card, live)
    _read_mig(gpus, labels, hint, card, live, has)
    gpus["gpu_cards"], why = _cards(gpus, labels, hint, card, live, has, entries)
    if why:
        gpus["derived"]["gpu_cards"] = why
    _read_flavors(gpus, card, live, has)
    if not any(each["allocatable"] for each in gpus["flavors"]):
        _read_other_ways(gpus, dra, other)
    if vgpu_share(gpus["gpu_model"]) != 1:
        gpus["gpu_cards"], gpus["derived"]["gpu_cards"] = None, "The machine has a virtual GPU, a part of a card."
    if stale := [name for name in seen if has.total(name) and all(name != offer.resource for offer in live)]:
        gpus["derived"]["total_devices"] = f"Left out as remains of an earlier layout: {', '.join(stale)}."
    names = {name.removesuffix(RENAMED) for name in (GPU, *seen, *(offer.resource for offer in live))}
    if card:
        profiles = (*(each.name for each in card.profiles), *card.alternate_profile_names.values())
        names.update(MIG + as_in_kubernetes(profile) for profile in profiles)
    gpus["gpu_resources"] = [name + ending for name in names for ending in ("", RENAMED)]
    if gpus["mig_capable"] and not card:
        gpus["derived"]["gpu_resources"] = "The card's profiles are not known, so only those in use are listed."
    return gpus


def _identify(gpus: Gpus, labels: Mapping[str, str], hint: Hint) -> Card | None:
    # Of several models under one plugin's name, the label has only one.
    product = "" if hint.splits and not hint.product else bare_product(labels.get(f"{GPU}.product", ""))
    gpus["gpu_model"] = product or hint.product
    if not product:
        gpus["derived"]["gpu_model"] = f"From {hint.source}." if hint.product else "No label names the product."
    ids = pci_devices(labels, "10de") - {""}
    gpus["pci_device_id"] = ids.pop() if len(ids) == 1 else None
    card = card_for(gpus["pci_device_id"] or "") or card_for(gpus["gpu_model"] or "")
    if not gpus["pci_device_id"]:
        possible = card.pci_ids_of(gpus["gpu_model"] or "") if card else ()
        gpus["pci_device_id"] = possible[0] if len(possible) == 1 else None
        gpus["derived"]["pci_device_id"] = _FROM_TABLE if gpus["pci_device_id"] else "No label carries it."
    major, minor = labels.get(f"{GPU}.compute.major"), labels.get(f"{GPU}.compute.minor")
    if major and minor:
        gpus["compute_capability"] = f"{major}.{minor}"
    elif card and card.compute_capability:
        gpus["compute_capability"], gpus["derived"]["compute_capability"] = card.compute_capability, _FROM_TABLE
    older = ".".join(filter(None, (labels.get(f"nvidia.com/cuda.driver.{part}") for part in ("major", "minor", "rev"))))
    driver = labels.get("nvidia.com/cuda.driver-version.full") or older
    # A Jetson's is the word "unknown".
    gpus["driver"] = driver if driver[:1].isdigit() else None
    return card


def _with_replicas(gpus: Gpus, offer: Offer, hint: Hint, has: Advertised) -> Offer:
    """Sharing that no label states shows as more devices than there are cards."""
    count, total = offer.count or (None if offer.profile else hint.cards), has.total(offer.resource)
    is_unlabelled = offer.replicas == 1 and offer.count is None and count is not None and total > count
    # GFD beside another plugin knows nothing of its sharing.
    if hint.splits and hint.cards and offer.replicas == 1 and not offer.profile and total > hint.cards:
        count, is_unlabelled, offer = hint.cards, True, replace(offer, count=None)
    if offer.replicas is not None and not is_unlabelled:
        return offer
    replicas = total // count if count and total > count and not total % count else None
    gpus["derived"]["sharing"] = "The devices are not whole cards, but no label says how they are shared."
    gpus["derived"]["replicas"] = "The devices divided by the cards." if replicas else "No label has the number."
    return replace(offer, replicas=replicas, sharing=offer.sharing or "time-slicing")


def _read_memory(gpus: Gpus, labels: Mapping[str, str], hint: Hint, card: Card | None, live: Sequence[Offer]) -> None:
    of_slice = any(offer.profile and offer.resource.startswith(GPU) and offer.memory_mib for offer in live)
    if not of_slice and (memory := number(labels.get(f"{GPU}.memory"))):
        gpus["gpu_memory_mib"] = memory
    elif hint.memory_mib:
        gpus["gpu_memory_mib"], gpus["derived"]["gpu_memory_mib"] = hint.memory_mib, f"From {hint.source}."
    elif card:
        gpus["gpu_memory_mib"] = card.nominal_memory_mib
        gpus["derived"]["gpu_memory_mib"] = "The card's nominal size, as no label has that of a whole card."
    else:
        gpus["derived"]["gpu_memory_mib"] = (
            "The GPU shares the system's memory." if hint.integrated else "No label has that of a whole card."
        )


def _read_mig(
    gpus: Gpus, labels: Mapping[str, str], hint: Hint, card: Card | None, live: Sequence[Offer], has: Advertised
) -> None:
    slices = {offer.profile: offer.physical(has) for offer in live if offer.profile}
    if capable := labels.get("nvidia.com/mig.capable"):
        gpus["mig_capable"] = capable == "true"
    elif card or slices or gpus["gpu_model"]:
        gpus["mig_capable"] = bool(card or slices)
        if not hint.integrated:
            gpus["derived"]["mig_capable"] = "It advertises slices." if slices else _FROM_TABLE
    else:
        gpus["mig_capable"], gpus["derived"]["mig_capable"] = None, "No label says what the card is."
    gpus["mig_config"] = labels.get("nvidia.com/mig.config") or None
    gpus["mig_state"] = labels.get("nvidia.com/mig.config.state") or None
    # GFD writes no label for the strategy none.
    gpus["mig_strategy"] = labels.get("nvidia.com/mig.strategy") or ("none" if capable == "true" else None)
    if slices and gpus["mig_strategy"] in (None, "none"):
        gpus["mig_strategy"] = "mixed" if any(offer.resource.startswith(MIG) for offer in live) else "single"
        gpus["derived"]["mig_strategy"] = "From the names under which the slices are advertised."
    gpus["mig_slices"] = {profile: count for profile, count in slices.items() if count}
    if is_invalid(labels):
        gpus["mig_slices"] = None
        gpus["derived"]["mig_slices"] = gpus["derived"]["schedulable_devices"] = (
            "The layout is invalid: the single strategy needs one profile on every card, or whole cards only."
        )
    elif None in slices.values():
        gpus["mig_slices"], gpus["derived"]["mig_slices"] = None, "Neither a label nor the devices give their number."


def _cards(
    gpus: Gpus,
    labels: Mapping[str, str],
    hint: Hint,
    card: Card | None,
    live: Sequence[Offer],
    has: Advertised,
    entries: Entries,
) -> tuple[int | None, str | None]:
    """The number, and how it was found unless a label states it."""
    single = next((offer for offer in live if offer.profile and offer.resource.startswith(GPU)), None)
    if (count := number(labels.get(f"{GPU}.count"))) and not (single and single.count) and not hint.splits:
        return count, None
    if hint.cards:
        return hint.cards, f"From {hint.source}."
    if single and single.profile and (slices := single.physical(has)):
        return _cards_under_single(gpus, GKE_PARTITION in labels, card, single.profile, slices, entries)
    if is_invalid(labels):
        return None, "No label counts the cards while the layout is invalid for the single strategy."
    if len(live) == 1 and not live[0].profile and (cards := live[0].physical(has)):
        if live[0].sharing:
            return cards, f"The devices divided by {live[0].replicas} replicas."
        return cards, "No label counts the cards, so each device is taken to be a whole one."
    return None, "No label counts the cards, and the devices do not show their number."


def _cards_under_single(
    gpus: Gpus, on_gke: bool, card: Card | None, profile: str, slices: int, entries: Entries
) -> tuple[int | None, str]:
    shape = card.profile(profile) if card else None
    most = shape.max_instances if shape and not slices % shape.max_instances else None
    if most == 1:
        return slices, f"A card holds only one {profile}."
    if most and on_gke:
        return slices // most, f"GKE fills each card, with {most} of {profile}."
    unknown = "The labels count slices under the single strategy, and"
    if not gpus["mig_config"]:
        return None, f"{unknown} no MIG configuration says how many a card has."
    if gpus["mig_state"] not in (None, "success"):
        return None, f"{unknown} the MIG configuration {gpus['mig_config']} is not in effect ({gpus['mig_state']})."
    if (entry := entries(gpus["mig_config"])) is not None:
        pci_ids = (gpus["pci_device_id"],) if gpus["pci_device_id"] else card.pci_device_ids if card else ()
        if cards := cards_in_entry(entry, pci_ids, profile, slices):
            return cards, f"From the slices and the MIG configuration {gpus['mig_config']}."
        return None, f"{unknown} the MIG configuration {gpus['mig_config']} does not account for them."
    if most and gpus["mig_config"] == f"all-{as_in_kubernetes(profile)}":
        return slices // most, f"The built-in MIG configuration {gpus['mig_config']} puts {most} slices on a card."
    return None, f"{unknown} the MIG configuration {gpus['mig_config']} could not be read."


def _read_flavors(gpus: Gpus, card: Card | None, live: Sequence[Offer], has: Advertised) -> None:
    shared = next((offer for offer in live if offer.sharing), None)
    gpus["sharing"], gpus["replicas"] = (shared.sharing, shared.replicas) if shared else (None, 1)
    for offer in live:
        shape = card.profile(offer.profile) if card and offer.profile and not offer.memory_mib else None
        memory = shape.nominal_memory_mib if shape else offer.memory_mib
        add_flavor(gpus, offer.resource, has, offer.profile, bool(offer.sharing), memory)
        if gpus["gpu_model"] and not offer.profile and offer.count and offer.replicas:
            _set_surplus_apart(gpus, offer.count * offer.replicas, bool(offer.sharing))


def _read_other_ways(gpus: Gpus, dra: DraGpus | None, other: str | None) -> None:
    if dra:
        gpus["offered_through"], gpus["mig_slices"] = DRA, dra.mig_slices
        gpus["driver"] = gpus["driver"] or dra.driver
        if dra.compute_capability:
            gpus["compute_capability"] = dra.compute_capability
            gpus["derived"].pop("compute_capability", None)
    elif other:
        gpus["offered_through"], gpus["sharing"], gpus["replicas"] = other, "time-slicing", None
        gpus["derived"]["sharing"] = gpus["derived"]["replicas"] = f"Pods ask for parts of a card as {other}."


def _set_surplus_apart(gpus: Gpus, described: int, shared: bool) -> None:
    """Of two models in a node, the labels describe one. The other's devices must not be granted in its name."""
    flavor = gpus["flavors"][-1]
    if (surplus := flavor["total"] - described) <= 0:
        return
    usable = max(0, flavor["allocatable"] - described)
    name = UNNAMED + (SHARED if shared else "")
    gpus["flavors"].append({**flavor, "flavor": name, "allocatable": usable, "total": surplus, "memory_mib": None})
    flavor.update({"allocatable": flavor["allocatable"] - usable, "total": described})
    gpus["derived"]["flavors"] = gpus["derived"]["gpu_cards"] = (
        f"The labels leave {surplus} of the devices unexplained: a second model of card, or a change under way."
    )
