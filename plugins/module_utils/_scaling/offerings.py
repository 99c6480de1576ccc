"""The machines that a cluster has and could buy, each as the node that onboard would make of it."""

from __future__ import annotations

import math
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cached_property

from .._base.errors import InvalidInput, NotFound
from .._base.names import folded, is_label_value, near_miss, shown, some_of, suggestion
from .._capacity.devices import PRODUCT, bought_names, pool_labels
from .._capacity.registered_cluster import RegisteredCluster
from .._clusters.running_machines import recorded
from .._hardware.fpgas import Board, labels_for
from .._hardware.offers import GPU as NVIDIA_GPU
from .._hardware.products import predicted_labels, product_of
from .._k3s.labels import standard_labels
from .._kube.node_resources import is_fpga
from .._providers.catalog.offerings import AMD64, FPGA, GPU, Accelerator, Offering
from .._providers.catalog.search import DEFAULT_MAX_PRICE, Requirements
from .._providers.catalog.vgpus import NEEDS_ITS_IMAGE
from .._providers.devices.model import SERVER, with_founders
from .._providers.machines.placement import candidates
from .._providers.machines.request import GPU_DISK_GIB
from .._providers.profiles.model import AWS, BAREMETAL, Profile
from .._providers.records import MACHINE, offering_from_body
from .._providers.snapshot import Snapshot
from .._resources.definitions import resources_for
from .._resources.instance_types import OUR_LABEL
from .._resources.records import attached_to
from .._store.store import Store
from .model import ARCH, BASIC, CPU, DISK, MEMORY, PODS, Host, NodeTemplate, Why
from .node_states import CloudNode, Node
from .options import Patterns, Request

# What the firmware and the kernel keep of the memory on the price list. A small machine loses a larger share.
_MEMORY_SHARE, _MEMORY_MIB = 0.05, 150
# What is left of a disk after its boot partitions, its file system and the kubelet's threshold for eviction.
_DISK_SHARE, _DISK_GIB = 0.8, 20
_STALE = {False: timedelta(days=30), True: timedelta(days=1)}
# Labels that follow from the hardware, so that one node of a type has what the next will have.
_OF_HARDWARE = ("nvidia.com/", "feature.node.kubernetes.io/", "fpga.accelfleet.io/", "accelfleet.io/fpga", "inaccel/")
_SERVER_ROLE = "node-role.kubernetes.io/control-plane"


class Offerings:
    """`nodes` are the cluster's, and `asked` names the resources that its pods ask for."""

    def __init__(
        self,
        store: Store,
        cluster: RegisteredCluster,
        request: Request,
        nodes: Mapping[str, Node] | None = None,
        asked: Iterable[str] = (),
    ) -> None:
        self._snapshot, self._request, self._nodes = Snapshot(store), request, nodes or {}
        self._warnings, self._cluster = store.warnings, cluster
        self._costs = {each.name: each.hourly_cost for each in recorded(store, cluster.name)}
        self._records = {
            name: record.body
            for name, record in sorted(self._snapshot.records(MACHINE).items())
            if "launch" in record.body and name in self._costs
        }
        self.profile = self._snapshot.profile(request.provider or self._usual_provider(cluster.name))
        self.definitions = attached_to(store, cluster.record)
        self._catalog = self._snapshot.catalog(self.profile.name)
        self._offerings = self._catalog.offerings(self.profile)
        advertised = {name for node in self._nodes.values() for name in node.allocatable}
        advertised.update(name for node in (() if nodes else cluster.nodes) for name in node["resources"])
        self._fpga_names = [name for names in (advertised, asked) for name in sorted(set(names)) if is_fpga(name)]
        of_type: dict[tuple[str, str], list[Node]] = defaultdict(list)
        for name, body in self._records.items():
            if (node := self._nodes.get(name)) and node.ready == "True":
                of_type[body["provider"], body["launch"]["instance_type"]].append(node)
        self._samples = {kind: _sample(found) for kind, found in of_type.items()}

    @property
    def templates(self) -> list[NodeTemplate]:
        """What may be bought."""
        return [template for template in self.catalog if not template.barred]

    @cached_property
    def catalog(self) -> list[NodeTemplate]:
        """With what may not be bought, which explains why a pod gets nothing."""
        request, name = self._request, self.profile.name
        sized = [each for each in self._offerings if each.vcpus and each.memory_mib]
        if not sized:
            self._warnings.append(
                f"Nothing can be bought from {name}: it is disabled, or its catalog has no type with vcpus and ram. "
                "provider_catalog fills it."
            )
            return []
        self._check_known("instance_types", request.instance_types, {each.name for each in self._offerings})
        self._check_known("zones", request.zones, {zone.name for zone in self.profile.zones})
        self._warn_of_avoided()
        bootable = self._bootable()
        usual = request.architectures or self._worker_architectures()
        templates = [
            replace(
                self._template(self.profile, each, self._price(each)),
                barred=self._barred(each, bootable),
                foreign=(each.architecture or AMD64) not in usual,
            )
            for each in sized
        ]
        self._warn_of_prices(
            {template.instance_type for template in templates if template.barred and template.barred.code == "unpriced"}
        )
        return templates

    @cached_property
    def currency(self) -> str | None:
        currencies = sorted({each.currency for each in self._offerings if each.currency})
        if len(currencies) > 1:
            self._warnings.append(f"The prices are in {' and '.join(currencies)}, and are added as bare numbers.")
        return currencies[0] if len(currencies) == 1 else None

    def cloud_nodes(self) -> list[CloudNode]:
        devices = {each.name: each for each in with_founders(list(self._snapshot.devices.values()))}
        found, now = [], time.time()
        for name, body in self._records.items():
            offering, device, node = offering_from_body(body["offering"]), devices.get(name), self._nodes.get(name)
            price = self._costs[name]
            template = self._template(self._snapshot.profile(body["provider"]), offering, price)
            labels = {**(device.labels if device else {}), **(node.labels if node else {})}
            found.append(
                CloudNode(
                    name,
                    body["provider"],
                    replace(template, labels={**template.labels, **labels}),
                    age=max(0, now - body["asked"]),
                    is_server=_SERVER_ROLE in labels or bool(device and device.role == SERVER),
                    removable=self._request.removable.allow(name) and self._request.removable_selector(labels),
                    priced=price is not None,
                )
            )
        return found

    def warn_of_cost(self) -> None:
        """Limits that are not in money still allow a sum, which the user should know."""
        limits, templates = self._request.limits, self.templates
        if limits.hourly_cost is not None or not templates:
            return
        dearest, unit = max(template.price for template in templates), f" {self.currency or ''}".rstrip()
        most = min(
            math.inf if limits.nodes is None else limits.nodes * dearest,
            math.inf
            if limits.vcpus is None
            else limits.vcpus * max(template.price / template.vcpus for template in templates),
        )
        if most and dearest:
            allowed = (
                f"any number of machines, for up to {dearest:g}{unit} an hour each"
                if most == math.inf
                else f"machines for up to {round(most, 4):g}{unit} an hour in all"
            )
            self._warnings.append(f"Without max_hourly_cost, {self._cluster.name} may get {allowed}.")

    def _worker_architectures(self) -> set[str]:
        """A machine that was bought for a pod which selects its architecture says nothing of the other pods."""
        labels = {name: node.labels for name, node in self._nodes.items()}
        own = {name: each for name, each in labels.items() if not fnmatchcase(name, bought_names(self._cluster.name))}
        workers = [each for each in own.values() if _SERVER_ROLE not in each]
        return {each.get(ARCH, AMD64) for each in workers or own.values() or labels.values()} or {AMD64}

    def _usual_provider(self, cluster: str) -> str:
        clouds = [name for name, profile in self._snapshot.profiles.items() if profile.platform != BAREMETAL]
        in_use = {body["provider"] for body in self._records.values()}
        for names in (in_use, {cluster} & set(clouds), clouds):
            if len(names) == 1:
                return str(next(iter(names)))
        raise InvalidInput(f"Say which provider {cluster} buys from. {suggestion('', sorted(clouds))}")

    def _check_known(self, option: str, patterns: Patterns, known: set[str]) -> None:
        exact = {name.lower() for name in known}
        for text in patterns.texts:
            if text.lower() not in exact and not any(map(Patterns([text]).match, known)):
                advice = suggestion(text, sorted(known))
                raise NotFound(f"{option} has {shown(text)}, which {self.profile.name} does not offer. {advice}")

    def _warn_of_avoided(self) -> None:
        """No refusal: a type that was to be avoided may well have been withdrawn."""
        places = {f"{each.name}@{each.zone or ''}" for each in self._offerings}
        listed = {place.lower() for place in places}
        texts = [text for text in self._request.avoid.texts if text.lower() not in listed]
        if idle := [text.strip("*@") for text in texts if not any(map(Patterns([text]).match, places))]:
            self._warnings.append(
                f"avoid has {some_of(idle)}, which {self.profile.name} does not offer. Is it misspelt?"
            )

    def _bootable(self) -> set[Offering] | None:
        """None for a catalog with no images, which can be planned with though nothing can be launched from it."""
        wanted, images = self._request.image, self._catalog.images(self.profile)
        if not wanted and not images:
            return None
        # Any other word may be an id that the catalog lacks, which only the cloud can judge.
        known = {word.lower() for each in images for word in (each.name_label, each.name or "")}
        labels = tuple(sorted({each.name_label for each in images}))
        if wanted and wanted.lower() not in known and (meant := near_miss(wanted, labels)):
            raise NotFound(f"{self.profile.name} has no image {shown(wanted)}. Did you mean {meant}?")
        if not wanted and self._offerings and all(each.vgpu for each in self._offerings):
            return set()
        return {
            offering for offering, _ in candidates(self.profile, self._catalog, Requirements(), self._request.image)
        }

    def _price(self, offering: Offering) -> float | None:
        return offering.hourly_cost(self._request.spot)

    def _barred(self, offering: Offering, bootable: set[Offering] | None) -> Why | None:
        request, zone = self._request, offering.zone or ""
        would = f"{offering.name} in {zone} would do, but"
        allowed = {
            "instance_types": request.instance_types.allow(offering.name),
            "zones": request.zones.allow(zone),
            "architectures": not request.architectures or (offering.architecture or AMD64) in request.architectures,
        }
        if option := next((name for name, allows in allowed.items() if not allows), None):
            return Why("no_type", f"{would} {option} leaves it out.")
        if offering.vgpu and not request.image:
            return Why("no_type", f"{would} {NEEDS_ITS_IMAGE}")
        if bootable is not None and offering not in bootable:
            return Why("no_type", f"{would} no image boots it. Add one with provider_catalog.")
        if request.spot and offering.spot is False:
            return Why("no_type", f"{would} it is not sold as spot.")
        if offering.name.lower() not in request.instance_types.names and (drawback := _drawback(offering)):
            return Why("no_type", f"{would} {drawback}. Name it in instance_types to allow it.")
        if request.avoid.match(f"{offering.name}@{zone}"):
            return Why("avoided", f"{would} it is among those to avoid.")
        if (price := self._price(offering)) is None:
            return Why("unpriced", f"{would} it has no {'spot ' * request.spot}price. provider_catalog enters one.")
        if request.limits.hourly_cost is None and price > DEFAULT_MAX_PRICE:
            return Why(
                "limit",
                f"{would} it costs {price:g} an hour. Above {DEFAULT_MAX_PRICE}, max_hourly_cost must allow it.",
            )
        return None

    def _warn_of_prices(self, unpriced: set[str]) -> None:
        name, found, spot = self.profile.name, self._catalog.found_for(self.profile), self._request.spot
        if unpriced:
            self._warnings.append(
                f"Types of {name} with no {'spot ' * spot}price are not bought: {some_of(sorted(unpriced))}. "
                "Enter prices with provider_catalog, or leave them out with instance_types."
            )
        if found and datetime.now(UTC) - datetime.fromisoformat(found.at) > _STALE[spot]:
            self._warnings.append(
                f"The catalog of {name} is from {found.at[:10]}, so its prices may be wrong. "
                "Refresh it with provider_catalog and discover: true."
            )

    def _template(self, profile: Profile, offering: Offering, price: float | None) -> NodeTemplate:
        allocatable = self._estimate(profile, offering) | resources_for(self.definitions, offering.name)
        labels = {
            "kubernetes.io/os": "linux",
            ARCH: offering.architecture or AMD64,
            "node.kubernetes.io/instance-type": "k3s",
            **({OUR_LABEL: offering.name} if is_label_value(offering.name) else {}),
        }
        for card in offering.accelerators or ():
            board = _board(profile, offering, card) if card.kind == FPGA else None
            if resource := self._fpga_name(board) if board else card.resource:
                allocatable[resource] = allocatable.get(resource, 0) + card.count
            labels |= labels_for({board: card.count}) if board else _gpu_labels(card)
        # A node of the type is a better guide than the price list. It also keeps a wrong guess from being bought twice.
        if sample := self._samples.get((profile.name, offering.name)):
            allocatable |= {**sample.allocatable, DISK: min(sample.allocatable[DISK], allocatable[DISK])}
            labels |= sample.labels
        # Projects' pods select these, and autoscale puts them on what it buys.
        labels |= pool_labels({NVIDIA_GPU: labels[PRODUCT]} if PRODUCT in labels else {})
        place = {"provider": profile.name, "region": profile.region, "zone": offering.zone}
        return NodeTemplate(
            instance_type=offering.name,
            zone=offering.zone or "",
            price=price or 0,
            vcpus=offering.vcpus or 0,
            allocatable=allocatable,
            labels=labels | standard_labels(place, schedulable=True) | self._request.labels_in(offering.zone or ""),
            taints=self._request.taints_in(offering.zone or ""),
        )

    def _estimate(self, profile: Profile, offering: Offering) -> dict[str, int]:
        request = self._request
        usual_disk = GPU_DISK_GIB if offering.cards(GPU) or offering.cards(FPGA) else _DISK_GIB
        memory = int((offering.memory_mib or 0) * (1 - _MEMORY_SHARE) - _MEMORY_MIB) << 20
        return {
            CPU: max(0, (offering.vcpus or 0) * 1000 - request.reserve.get(CPU, 0)),
            MEMORY: max(0, memory - request.reserve.get(MEMORY, 0)),
            PODS: request.pods_per_node,
            DISK: int((request.root_disk or profile.settings.get("root_disk", usual_disk)) * _DISK_SHARE * (1 << 30)),
        }

    def _fpga_name(self, board: Board) -> str | None:
        """A plugin names a card after its board and its shell, and no catalog knows the shell."""
        return next((name for name in self._fpga_names if board[1] in re.split(r"[^a-z0-9]+", name.lower())), None)


def _drawback(offering: Offering) -> str | None:
    cards = offering.accelerators or ()
    if any(each.fraction < 1 for each in cards):
        return "it has only a part of a card"
    if offering.vgpu:
        return "its GPU is a vGPU"
    if not all(each.is_set_up for each in cards):
        return "onboard does not set up its accelerator"
    return "it is burstable, and includes only a part of each vCPU" if offering.burstable else None


def _board(profile: Profile, offering: Offering, card: Accelerator) -> Board:
    if profile.platform == AWS:
        return "aws", offering.name.partition(".")[0]
    return folded(card.manufacturer or "xilinx"), folded((card.model or "unknown").split()[-1])


def _gpu_labels(card: Accelerator) -> dict[str, str]:
    if card.resource != "nvidia.com/gpu":
        return {}
    product = card.model and product_of(card.model.lower().replace(" ", "-"), card.memory_mib)
    return {"accelfleet.io/gpu": "discrete", **predicted_labels(product, card.count, card.memory_mib)}


def _sample(nodes: list[Node]) -> Host:
    least = {key: min(node.allocatable.get(key, 0) for node in nodes) for key in BASIC}
    return Host(allocatable=least, labels=_hardware_labels(nodes))


def _hardware_labels(samples: list[Node]) -> dict[str, str]:
    """How a node's cards are carved or shared is its own, and not the type's."""
    for node in samples:
        is_whole = node.labels.get("nvidia.com/gpu.replicas", "1") == "1"
        if is_whole and not re.search("-(MIG|SHARED)", node.labels.get("nvidia.com/gpu.product", "")):
            return {
                key: value for key, value in node.labels.items() if key.startswith(_OF_HARDWARE) and "mig" not in key
            }
    return {}
