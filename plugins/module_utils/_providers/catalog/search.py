"""Which offerings meet a need, and which of them is cheapest."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..._base.names import folded
from .offerings import AMD64, FPGA, GPU, Accelerator, Offering

# The most that an hour of one machine may cost, in the catalog's currency, where nobody has named a limit.
DEFAULT_MAX_PRICE = 10


@dataclass(frozen=True)
class Requirements:
    """Sizes are in MiB. A figure that the catalog does not know meets no minimum."""

    instance_type: str | None = None
    zone: str | None = None
    architecture: str | None = None
    min_vcpus: int = 0
    min_memory: int = 0
    gpu_model: str | None = None
    gpu_manufacturer: str | None = None
    min_gpus: float | None = None
    min_gpu_memory: int = 0
    min_fpgas: int = 0
    spot: bool = False
    max_price: float | None = None

    def price(self, offering: Offering) -> float | None:
        return offering.spot_price if self.spot else offering.price

    def met_by(self, offering: Offering) -> bool:
        price = offering.hourly_cost(self.spot)
        return (
            self.fits(offering)
            and not (self.spot and offering.spot is False)
            and (self.max_price is None or (price is not None and price <= self.max_price))
        )

    def fits(self, offering: Offering) -> bool:
        """The hardware and its place, whatever it costs."""
        gpus = sum(each.count * each.fraction for each in offering.accelerators or () if self._is_the_gpu(each))
        return (
            _same(self.instance_type, offering.name)
            and _same(self.zone, offering.zone)
            and _same(self.architecture, offering.architecture or AMD64)
            and (offering.vcpus or 0) >= self.min_vcpus
            and (offering.memory_mib or 0) >= self.min_memory
            and offering.cards(FPGA) >= self.min_fpgas
            and gpus >= self._least_gpus
        )

    @property
    def kinds(self) -> set[str]:
        """The kinds of accelerator that are asked for."""
        return {kind for kind, least in ((GPU, self._least_gpus), (FPGA, self.min_fpgas)) if least}

    @property
    def _least_gpus(self) -> float:
        """Whoever asks for an L4 means a whole one, unless min_gpus says that less will do."""
        names_a_gpu = self.gpu_model or self.gpu_manufacturer or self.min_gpu_memory
        return self.min_gpus or (0 if not names_a_gpu else 1 if self.min_gpus is None else math.ulp(0))

    def _is_the_gpu(self, accelerator: Accelerator) -> bool:
        return (
            accelerator.kind == GPU
            and _same(self.gpu_manufacturer, accelerator.manufacturer)
            and (accelerator.memory_mib or 0) >= self.min_gpu_memory
            and (not self.gpu_model or is_model(self.gpu_model, accelerator))
        )


def by_price(needs: Requirements, offering: Offering) -> tuple[float, ...]:
    """A sort key. What has no price goes last, and among equals the smaller machine goes first."""
    price = needs.price(offering)
    cards = offering.cards(GPU) + offering.cards(FPGA)
    return math.inf if price is None else price, cards, offering.vcpus or math.inf, offering.memory_mib or math.inf


def cheapest_first(needs: Requirements, offerings: Iterable[Offering]) -> list[Offering]:
    return sorted(filter(needs.met_by, offerings), key=lambda offering: by_price(needs, offering))


def is_model(wanted: str, accelerator: Accelerator) -> bool:
    """By whole words: `nvidia-l4` is an L4 and `A100` is an A100-80GB, but an L40S is no L4."""
    words, model = _words(wanted) - {"nvidia", "tesla"}, accelerator.model or ""
    if not words:
        return False
    return words <= _words(f"{accelerator.manufacturer or ''} {model}") or folded(wanted) == folded(model)


def gpu_models(offerings: Iterable[Offering]) -> list[str]:
    cards = {each for offering in offerings for each in offering.accelerators or ()}
    return sorted({card.model for card in cards if card.kind == GPU and card.model})


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", text.lower()))


def _same(wanted: str | None, value: str | None) -> bool:
    return wanted is None or wanted.lower() == (value or "").lower()
