"""Going on without a backup: a damaged store is left with what can be read of it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from .._base.errors import NotFound, Refused
from .audit import AUDIT, batches_of, event_for
from .backends.contract import Backend, Stale
from .image import Image
from .opening import actor


@dataclass(frozen=True)
class Salvage:
    """`kept` says where what was damaged is now."""

    damage: list[str]
    kept: list[str]
    image: Image


def salvage(backend: Backend, *, dry: bool) -> Salvage:
    found = Image(backend)
    if not found.head and found.damage:
        raise Refused(
            f"{backend.location} cannot be salvaged, as its id and keys are lost: {found.damage[0]}. "
            "Restore its backup, or move it aside to begin a new store."
        )
    if not found.head:
        raise NotFound(f"There is no store at {backend.location} to salvage. Check `store`.")

    def fill(place: Backend) -> None:
        with place.bulk():
            # A file is built anew. On a hub the sound records stay where they are.
            for each in found.everything() if place is not backend else ():
                place.create(each.kind, each.name, each.content)
            left = Image(place)
            for key in left.lost.keys() & left.records.keys():
                with suppress(Stale):
                    place.delete(left.records[key])
            events = [event_for(*key, {"salvage": wrong}, None, actor()) for key, wrong in left.lost.items()]
            for name, content in batches_of(events):
                place.create(AUDIT, name, content)

    if dry or not found.damage:
        return Salvage(found.damage, [], found)
    return Salvage(found.damage, backend.mend(fill), Image(backend))
