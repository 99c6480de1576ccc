"""Refusing a model that no server could load, before it is carried to a site."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ..._base.errors import InvalidInput
from ..._base.names import some_of
from . import formats
from .selection import is_clutter

_SHARD = re.compile(r"(?P<start>.+)-\d+-of-(?P<total>\d+)(?P<end>(?:\.\w+)+)")
_INDEX = re.compile(r".+\.(safetensors|bin|h5|msgpack)\.index(\.\w+)?\.json")
# Weights come in any format, so it is these that are known.
_NO_WEIGHTS = re.compile(
    r".*\.(json|txt|md|ya?ml|py|jinja|png|jpe?g|gif|svg|pdf|tiktoken)|(licen[sc]e|notice|readme)[^.]*"
    r"|(tokenizer|spiece|sentencepiece|spm).*\.model.*|training_args\.bin",
    re.IGNORECASE,
)


def check_choice(model: str, paths: Collection[str], taken: Sequence[str], include: Sequence[str]) -> None:
    """By names alone, and so before any download."""
    others = sorted(path for path in {*paths} - {*taken} if not any(map(is_clutter, path.split("/"))))
    begun = _shards(taken)
    if rest := [path for whole, shards in _shards(others).items() if whole in begun for path in shards]:
        raise InvalidInput(f"include takes only some shards of {model}. Add {some_of(rest)}.")
    if any(map(_may_be_weights, taken)) or {*taken} <= {*include}:
        return
    remedy = "For an image without weights, name each of its files in full in include."
    if weights := [path for path in others if path.endswith(formats.WEIGHTS)]:
        raise InvalidInput(f"include takes none of the weights of {model}: {some_of(weights)}. Add those. {remedy}")
    if "config.json" in taken and not any(map(_may_be_weights, others)):
        raise InvalidInput(f"{model} has a config.json, but no weights. Copy them there. {remedy}")


def check_files(model: str, paths: Collection[str], files: Mapping[str, Path]) -> None:
    """For a folder. The hub's files have their publisher's checksums."""
    faults = [f"{path} {fault}" for path, file in files.items() if (fault := formats.fault_of(file))]
    if faults := faults + list(_lacking_shards(paths, files)):
        raise InvalidInput(
            f"{model} is not whole: {some_of(faults, 5, '; ')}. Copy the model again, or leave that out with include."
        )


def _lacking_shards(paths: Collection[str], files: Mapping[str, Path]) -> Iterator[str]:
    """An index counts for more than the shards' names, since some publishers skip numbers."""
    indexed = set[str]()
    for index in filter(_INDEX.fullmatch, files):
        folder = posixpath.dirname(index)
        try:
            named = {posixpath.normpath(posixpath.join(folder, each)) for each in formats.shards_in(files[index]) or ()}
        except ValueError:
            yield f"{index} is no valid JSON"
            continue
        indexed |= named
        # One that was left behind by a conversion names none of the weights beside it.
        is_stale = not named & files.keys() and any(
            posixpath.dirname(path) == folder and path.endswith(formats.WEIGHTS) for path in files
        )
        if (lacking := sorted(named - {*paths})) and not is_stale:
            yield f"{index} names {some_of(lacking, 3)}, which the folder lacks"
    for (_, total, _), shards in _shards(files).items():
        if len(shards) < int(total) and indexed.isdisjoint(shards):
            yield f"it has only {len(shards)} of the {int(total)} shards that {shards[0]} belongs to"


def _shards(paths: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
    """By what the names of one set of weights have in common."""
    sets = defaultdict(list)
    for path in paths:
        if path.endswith(formats.WEIGHTS) and (found := _SHARD.fullmatch(path)):
            sets[found.groups()].append(path)
    return sets


def _may_be_weights(path: str) -> bool:
    return not _NO_WEIGHTS.fullmatch(posixpath.basename(path))
