"""A restore must not open a second store beside one in use: both would have one id, and grant the same GPUs."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from .._base.errors import Conflict
from .backends.sqlite import Sqlite
from .image import Image
from .locations import is_url
from .wrapper import COPYING, FORMERLY, MOVED_TO, READ_ONLY, RESTORING


def refuse_a_second_store(backup: Image, found: Image, usual: str | None, *, take_over: bool) -> None:
    """`found` is what the restore replaces, and `usual` the store that this controller's tasks use by default.

    A file is looked at. A hub is not: its name does not say on which cluster it is, so finding none proves nothing.
    """
    if RESTORING in found.marks or _is_live(found, backup):
        return
    places, seen = [*_leads(found), *_leads(backup), *filter(None, [usual])], {found.location, backup.location}
    if found.marks.get(MOVED_TO) == found.location and not take_over:
        raise _rival_hub(f"{found.location} on another cluster", found.location, "its kubeconfig as copy_to_kubeconfig")
    for place in places:
        if place in seen:
            continue
        seen.add(place)
        if is_url(place):
            if not take_over:
                raise _rival_hub(place, found.location, f"{place} as copy_to")
        elif Path(place).is_file():
            with closing(Sqlite(Path(place))) as file:
                other = Image(file)
            if _is_live(other, backup):
                raise Conflict(
                    f"{_both(f'is in use at {place}', found.location)} Restore it there, with copy_to: {place}. "
                    "Afterwards, move: true takes it to another place."
                )
            places += _leads(other) if other.id == backup.id else []


def _is_live(image: Image, backup: Image) -> bool:
    return image.id == backup.id and not (image.is_copy or COPYING in image.marks)


def _leads(image: Image) -> list[str]:
    """Where a closed store or a copy says that the store is. An older release's copy has only all its places."""
    named = [image.marks[mark] for mark in (MOVED_TO, READ_ONLY, COPYING) if mark in image.marks]
    return named or (list(image.body.get(FORMERLY, ())) if image.is_as_copied else [])


def _both(where: str, target: str) -> str:
    return f"The store {where}, and a second one at {target} could grant the same GPUs again. Nothing was restored."


def _rival_hub(hub: str, target: str, option: str) -> Conflict:
    return Conflict(
        f"{_both(f'may be in use at {hub}', target)} To restore the hub, give {option}. "
        "If the hub is lost for good, add take_over: true."
    )
