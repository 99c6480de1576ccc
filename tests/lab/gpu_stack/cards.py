"""What the driver accepts on a few cards."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    """`profiles` gives each one's compute slices and memory slots."""

    pci_id: str
    memory: int
    profiles: dict
    balanced: dict

    def holds(self, counts):
        """Counts within these sums can always be placed, so start slots play no part."""
        if not counts.keys() <= self.profiles.keys():
            return False
        compute, slots = (sum(self.profiles[name][part] * count for name, count in counts.items()) for part in (0, 1))
        most_compute, most_slots = max(self.profiles.values())
        with_media = sum(count for name, count in counts.items() if name.endswith("+me"))
        return compute <= most_compute and slots <= most_slots and with_media <= 1

    def most(self, profile):
        return max(count for count in range(8) if self.holds({profile: count}))


def _seven_slices(pci_id, memory, unit):
    sizes = ((1, 1), (1, 2), (2, 2), (3, 4), (4, 4), (7, 8))
    profiles = {f"{compute}g.{slots * unit}gb": (compute, slots) for compute, slots in sizes}
    balanced = {f"1g.{unit}gb": 2, f"2g.{2 * unit}gb": 1, f"3g.{4 * unit}gb": 1}
    return Card(pci_id, memory, profiles | {f"1g.{unit}gb+me": (1, 1)}, balanced)


_A30 = {"1g.6gb": (1, 1), "1g.6gb+me": (1, 1), "2g.12gb": (2, 2), "2g.12gb+me": (2, 2), "4g.24gb": (4, 4)}
CARDS = {
    "NVIDIA-A100-SXM4-80GB": _seven_slices("0x20B210DE", 81920, 10),
    "NVIDIA-A100-80GB-PCIe": _seven_slices("0x20B510DE", 81920, 10),
    "NVIDIA-A100-SXM4-40GB": _seven_slices("0x20B010DE", 40960, 5),
    "NVIDIA-A100-PCIE-40GB": _seven_slices("0x20F110DE", 40960, 5),
    "NVIDIA-H100-80GB-HBM3": _seven_slices("0x233010DE", 81559, 10),
    "NVIDIA-A30": Card("0x20B710DE", 24576, _A30, {"1g.6gb": 2, "2g.12gb": 1}),
}
