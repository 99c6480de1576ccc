"""The reference's page of MIG cards."""

from collections.abc import Iterator

from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.cards import CARDS

INTRODUCTION = """\
# MIG cards

Names and PCI IDs are those of driver 595.45. The evidence is for the start slots. `real-lgipp` is a real card's
`nvidia-smi mig -lgipp`, which we ran on an H200 (2335) and take from published output for the others. `nvidia-mock` is
the mock in NVIDIA's go-nvml, and `inferred` follows from similar cards."""
HEADINGS = ("card", "product names", "PCI IDs", "profiles", "profiles from", "evidence", "note")
SLOTS = """\
Some GB200 systems say `1g.24gb`, `1g.24gb+me`, `3g.95gb`, `4g.95gb` and `7g.189gb`. Those names are accepted and kept.
A layout that mixes the two sets gets `unknown_profile`.

## Slots

Cards with seven compute slices have eight memory slots:

| profile | slots filled | start slots | most instances |
|---|---|---|---|
| 1g | 1 | 0 to 6 | 7, or 1 with `+me` |
| 1g with double memory | 2 | 0, 2, 4, 6 | 4 |
| 2g | 2 | 0, 2, 4 | 3 |
| 3g | 4 | 0, 4 | 2 |
| 4g | 4 | 0 | 1 |
| 7g | 8 | 0 | 1 |

The other cards divide evenly: the A30 has 4 slots, the RTX PRO 6000 has 12, and the RTX PRO 5000 and 4500 have 2."""


def rows() -> Iterator[tuple[str, ...]]:
    for card in CARDS:
        yield (
            f"`{card.id}`",
            ", ".join(name.removeprefix("NVIDIA ") for name in card.product_names),
            " ".join(card.pci_device_ids).upper(),
            " ".join(profile.name for profile in card.profiles),
            card.profile_source,
            card.evidence,
            card.note,
        )
