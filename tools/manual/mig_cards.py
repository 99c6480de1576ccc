"""Writes the table of docs/mig-cards.md from the code's cards. `make docs` runs it."""

from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.cards import CARDS, Card

from tools.manual import source

PAGE = source.ROOT / "docs/mig-cards.md"
_HEAD = (
    "| Card | Product names | PCI IDs | Profiles | Profiles from | Evidence | Note |\n|---|---|---|---|---|---|---|\n"
)


def page() -> str:
    before, rest = PAGE.read_text().split(_HEAD)
    return before + _HEAD + "".join(map(_row, CARDS)) + "\n" + rest.partition("\n\n")[2]


def _row(card: Card) -> str:
    cells = (
        f"`{card.id}`",
        ", ".join(name.removeprefix("NVIDIA ") for name in card.product_names),
        " ".join(card.pci_device_ids).upper(),
        " ".join(profile.name for profile in card.profiles),
        card.profile_source,
        card.evidence,
        card.note,
    )
    return f"| {' | '.join(cells)} |\n"


if __name__ == "__main__":
    PAGE.write_text(page())
