"""Copying a store: as a backup, to restore one, or to move it. Sealed data stays sealed, so no key is needed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._base.errors import Conflict, InvalidInput, NotFound, Refused
from .._kube.objects import Difference
from . import restoring
from .audit import AUDIT
from .backends.contract import Backend, Content, Stale
from .faults import Damaged, Fault, StoreUnreachable
from .image import HEAD_KEY, Image, Key
from .opening import actor
from .restoring import Restore
from .rivals import refuse_a_second_store
from .wrapper import (
    COPIED,
    COPYING,
    FORMERLY,
    HEAD_KIND,
    MOVED_TO,
    READ_ONLY,
    RESTORING,
    UNACCEPTED,
    envelope,
    fetch,
    retrying,
)


@dataclass(frozen=True)
class Copy:
    """`kept` says where the damaged store that was there is now."""

    changed: bool
    image: Image
    is_read_only: bool
    installed: Sequence[Difference] = ()
    restore: Restore | None = None
    kept: Sequence[str] = ()


def copy_store(
    source: Backend,
    target: Backend,
    prepare: Callable[[], list[Difference]],
    *,
    move: bool,
    overwrite: bool,
    dry: bool,
    usual: str | None = None,
    take_over: bool = False,
) -> Copy:
    """`prepare` sets the target up, once nothing speaks against the copy. `usual` is this controller's own store."""
    if source.has_transactions and target.has_transactions and _is_one_file(source.location, target.location):
        raise _same_store(source.location)
    # The target first: a copy that another run finishes in between is then no later than the source.
    found, image = Image(target), Image(source)
    _check_source(image)
    unchanged = Copy(False, found, READ_ONLY in found.marks)
    if MOVED_TO in image.marks and not overwrite:
        if not (move and image.marks[MOVED_TO] == target.location and found.id == image.id):
            raise Refused(
                f"The store {source.location} has moved to {image.marks[MOVED_TO]}. Copy that one. "
                "If it is lost, overwrite: true and take_over: true restore this one as it was at the move."
            )
        if COPYING not in found.marks:
            return unchanged
    if image.head and image.head.writes and found.head and found.head.writes == image.head.writes:
        raise _same_store(source.location)
    # A store in use is no backup, so a damaged file that it overwrites was one.
    is_in_use = _is_in_use(found, image, if_damaged=source.has_transactions and source.location != usual)
    is_restore = (move and READ_ONLY in image.marks) or (overwrite and (image.is_copy or is_in_use))
    is_current = _is_current(found, image, is_restore=is_restore)
    if is_current and not move:
        return unchanged
    if not is_current:
        _refuse_another_store(image, found, is_kept=target.has_transactions)
        if not overwrite:
            _refuse_to_lose_work(image, found, is_restore=is_restore)
    # A backup that is copied over a closed store would erase the mark that leads to the open one.
    if is_restore or (READ_ONLY in image.marks and MOVED_TO in found.marks):
        refuse_a_second_store(image, found, usual, take_over=take_over)
    installed = prepare()
    job = _Job(source, target, image, restoring.planned(found, image, actor()) if is_restore else None, move=move)
    kept = () if dry else job.run(found)
    return Copy(True, job.image, not (move or is_restore), installed, job.restore, kept)


def _is_one_file(one: str, other: str) -> bool:
    return Path(one).exists() and Path(other).exists() and Path(one).samefile(other)


def _same_store(location: str) -> InvalidInput:
    return InvalidInput(f"copy_to is the store {location} itself. Name another file, namespace or cluster.")


def _check_source(image: Image) -> None:
    if COPYING in image.marks:
        raise Refused(f"{image.location} is an unfinished copy of {image.marks[COPYING]}. Copy that one instead.")
    if image.damage and READ_ONLY in image.marks:
        said = f"The backup {image.location} is damaged: {image.damage[0]}. Nothing was copied."
        raise Damaged(f"{said} Use another. If there is none, salvage: true keeps what can be read of this one.")
    image.refuse_if_damaged()
    if not image.head:
        raise NotFound(f"There is no store at {image.location} to copy. Check `store`.")


def _is_in_use(found: Image, image: Image, *, if_damaged: bool) -> bool:
    """Whether the target is the store itself. `if_damaged` is the answer for one that is too damaged to say."""
    if COPYING in found.marks:
        return RESTORING in found.marks
    return not found.is_copy and (found.id == image.id or (if_damaged and bool(found.damage)))


def _is_current(found: Image, image: Image, *, is_restore: bool) -> bool:
    if found.damage or COPYING in found.marks or MOVED_TO in found.marks:
        return False
    if is_restore:
        has_trail = image.events.keys() <= found.events.keys()
        return READ_ONLY not in found.marks and has_trail and found.state() == image.state()
    # An older release left its copies open to writing.
    lacks_mark = COPIED in found.marks and READ_ONLY not in found.marks and not image.is_copy
    return not lacks_mark and found.digest == image.digest


def _refuse_another_store(image: Image, found: Image, *, is_kept: bool) -> None:
    """A file that has lost its id may be overwritten, as it is kept."""
    if found.id == image.id or found.events.keys() & image.events.keys() or (is_kept and not found.head):
        return
    # A store that was only set up, as a new hub is, has nothing to lose.
    if found.live or any(event["kind"] != HEAD_KIND for event in found.events.values()):
        remedy = (
            "Name a new file. If a run began that store after this one was lost, move its file aside and run again."
            if is_kept
            else "Name a new namespace."
        )
        raise Conflict(f"{found.location} holds another store, and nothing was copied. {remedy}")


def _refuse_to_lose_work(image: Image, found: Image, *, is_restore: bool) -> None:
    if found.damage:
        raise Damaged(
            f"{found.location} is damaged or is no store: {found.damage[0]}. Nothing was copied. "
            "Name another place, or set overwrite: true to replace it and keep what is damaged beside it."
        )
    if RESTORING in found.marks and not is_restore:
        raise Conflict(f"{found.location} is an unfinished restore. To finish it, set overwrite: true.")
    if found.id != image.id and not found.live:
        return
    is_earlier = (MOVED_TO in found.marks or found.is_as_copied) and found.history.keys() <= image.history.keys()
    if not (COPYING in found.marks or is_earlier):
        raise Conflict(
            f"{found.location} has changes that {image.location} lacks, and nothing was copied. Check the direction. "
            "To restore a backup and lose those changes, set overwrite: true."
        )


class _Job:
    """The writes of one copy."""

    def __init__(self, source: Backend, target: Backend, image: Image, restore: Restore | None, *, move: bool) -> None:
        self.image, self.restore = image, restore
        self._source, self._target, self._move = source, target, move
        # Whether a failure from here on leaves something changed.
        self._has_begun = False

    def run(self, found: Image) -> list[str]:
        try:
            if found.damage:
                self._has_begun = not self._target.has_transactions
                return self._target.mend(lambda place: self._write(place, Image(place)))
            self._write(self._target, found)
        except Stale:
            raise self._disturbed() from None
        except (Fault, OSError) as error:
            if not self._has_begun:
                raise
            unfinished = f"Part of the copy to {self._target.location} is stored. The same task finishes it."
            raise StoreUnreachable(f"{error} {unfinished}", outcome="unknown") from None
        return []

    def _write(self, place: Backend, found: Image) -> None:
        if self._move:
            # Most of the work, and most of what can fail, comes while the source is still in use.
            with place.bulk():
                found = self._fill(place, found)
            self._has_begun = True
            retrying(self._retire)
            # A run that writes after this finds the mark before it reports success.
            self.image = Image(self._source)
            self.image.refuse_if_damaged()
        with place.bulk():
            self._complete(place, self._fill(place, found))

    def _fill(self, place: Backend, found: Image) -> Image:
        """Make the records equal behind a head that keeps every run out, and read them back."""
        marks = {COPYING: self.image.location, RESTORING: True if self.restore else None}
        barred = envelope(body={"id": self.image.id}, events=found.marks.get("events"), **marks)
        head = place.replace(found.head, barred) if found.head else place.create(*HEAD_KEY, barred)
        self._has_begun |= not place.has_transactions
        wanted = _contents(self.image) | (self.restore.trail if self.restore else {})

        def settle(key: Key) -> None:
            old = found.records.get(key)
            if old and key not in wanted:
                place.delete(old)
            elif not old:
                place.create(*key, wanted[key])
            elif old.content != wanted[key] or not old.is_checked:
                place.replace(old, wanted[key])

        # The trail first, so that a restore that is cut off has lost no event.
        batches = {key for key in wanted if key[0] == AUDIT}
        for keys in (batches, (found.records.keys() | wanted.keys()) - batches):
            place.each(settle, sorted(keys))
        written = Image(place)
        written.refuse_if_damaged()
        if written.head != head or _contents(written) != wanted:
            raise self._disturbed()
        return written

    def _complete(self, place: Backend, written: Image) -> None:
        if not written.head:
            raise AssertionError("The copy has no head.")
        image, marks = self.image, dict[str, object]()
        # Records name their store, such as for the key of a cluster's gateway.
        body = {**image.body, FORMERLY: sorted({*image.body.get(FORMERLY, ()), image.location})}
        events = [*image.marks.get("events", ())]
        if self.restore:
            body[UNACCEPTED] = image.location
            events.append(self.restore.event)
        elif not self._move:
            marks = {COPIED: image.digest, READ_ONLY: image.marks.get(READ_ONLY, image.location)}
        place.replace(written.head, envelope(body=body, events=events, **marks))

    def _retire(self) -> None:
        head = fetch(self._source, *HEAD_KEY)
        if not head:
            raise AssertionError("The source has no head.")
        self._source.replace(head, {**head.content, MOVED_TO: self._target.location})

    def _disturbed(self) -> Conflict:
        return Conflict(
            f"Something else wrote to {self._target.location} during the copy, which is unfinished. "
            "Stop it, and run again."
        )


def _contents(image: Image) -> dict[Key, Content]:
    return {key: each.content for key, each in image.records.items()}
