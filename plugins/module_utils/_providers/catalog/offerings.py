"""What a provider offers: instance types by zone, and images. None stands for "not known"."""

from __future__ import annotations

from dataclasses import dataclass

GPU, FPGA, NEURON, OTHER = "gpu", "fpga", "neuron", "other"
AMD64, ARM64 = "amd64", "arm64"
_ARCHITECTURES = {"x86_64": AMD64, "x86-64": AMD64, "x64": AMD64, "aarch64": ARM64}
_GPU_RESOURCES = {"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu"}
_SET_UP = {GPU: ("nvidia",), FPGA: ("xilinx", "amd", "intel", "altera")}


def architecture(text: str) -> str:
    """Kubernetes' name for what each cloud spells in its own way."""
    return _ARCHITECTURES.get(text.lower(), text.lower())


@dataclass(frozen=True, slots=True)
class Accelerator:
    """`count` devices as the machine sees them, each `fraction` of a card and with `memory_mib` of its own."""

    kind: str
    count: int
    manufacturer: str | None = None
    model: str | None = None
    fraction: float = 1
    memory_mib: int | None = None

    @property
    def resource(self) -> str | None:
        """The name under which the maker's device plugin advertises it."""
        maker = (self.manufacturer or "").lower()
        if self.kind == NEURON:
            return "aws.amazon.com/neuron"
        if maker == "habana":
            return "habana.ai/gaudi"
        return _GPU_RESOURCES.get(maker) if self.kind == GPU else None

    @property
    def is_set_up(self) -> bool:
        """Whether onboard makes it usable. A card whose maker nobody has named may be one that it does."""
        return self.kind in _SET_UP and (not self.manufacturer or self.manufacturer.lower() in _SET_UP[self.kind])


@dataclass(frozen=True, slots=True)
class Offering:
    """One instance type in one zone. Prices are for an hour. Only an entry made by hand may have no zone.

    A `burstable` type includes only a part of each vCPU. `surplus_price` is what full load adds to its price.
    """

    name: str
    zone: str | None = None
    zone_id: str | None = None
    vcpus: int | None = None
    memory_mib: int | None = None
    architecture: str | None = None
    accelerators: tuple[Accelerator, ...] | None = None
    price: float | None = None
    spot: bool | None = None
    spot_price: float | None = None
    currency: str | None = None
    generation: str | None = None
    burstable: bool | None = None
    surplus_price: float | None = None
    # Its GPU is an NVIDIA vGPU.
    vgpu: bool | None = None

    def hourly_cost(self, spot: bool) -> float | None:
        """At full load."""
        price = self.spot_price if spot else self.price
        return price if price is None or not self.surplus_price else round(price + self.surplus_price, 6)

    @property
    def has_hardware(self) -> bool:
        return bool(self.vcpus or self.memory_mib or self.accelerators)

    def cards(self, kind: str) -> float:
        return sum(each.count * each.fraction for each in self.accelerators or () if each.kind == kind)


@dataclass(frozen=True, slots=True)
class Image:
    """`name` is what the cloud takes to boot it, and `name_label` what people ask for, such as ubuntu-24.04."""

    name_label: str
    name: str | None = None
    zone: str | None = None
    architecture: str | None = None
    username: str | None = None
    description: str | None = None
    generation: str | None = None
    pattern: str | None = None
