"""Whether a file of weights is as long as its own header says. No weights are read, so damage inside them stays unseen.

Of a header or an index at most LONGEST_HEADER bytes are held. Of a longer one, only what comes first is checked.
"""

from __future__ import annotations

import json
import math
import os
import struct
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

LONGEST_HEADER = 16 << 20
WEIGHTS = (".safetensors", ".gguf", ".onnx", ".bin", ".pt", ".pth", ".ckpt", ".keras", ".npz", ".h5", ".msgpack", ".ot")
_NO_HEADER = "has no safetensors header"
# The bytes of GGUF's types of values, by their number. 8 is a text and 9 a list.
_GGUF_SIZES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}


class _TooShortError(Exception):
    """Its argument is the length that the file would need."""


def fault_of(file: Path) -> str | None:
    """Words that follow the file's name."""
    if file.suffix not in WEIGHTS:
        return None
    if not (size := file.stat().st_size):
        return "is empty"
    with file.open("rb") as stream:
        start = stream.read(4)
        stream.seek(0)
        try:
            if file.suffix == ".safetensors":
                return _safetensors(stream, size)
            if start == b"GGUF":
                _gguf(stream, size)
            elif file.suffix == ".onnx" and start[0] == 8:
                _protobuf(stream, size)
            elif start == b"PK\3\4" and not zipfile.is_zipfile(stream):
                return "is a zip archive that lacks its end"
        except _TooShortError as needed:
            return f"has {size:,} bytes, and by its header needs at least {needed.args[0]:,}"
    return None


def shards_in(index: Path) -> set[str] | None:
    """None for an index that is too long, or another kind of index. Raises ValueError for one that is no JSON."""
    if index.stat().st_size > LONGEST_HEADER:
        return None
    read = _json(index.read_bytes())
    named = read.get("weight_map") if isinstance(read, dict) else None
    return {each for each in named.values() if isinstance(each, str)} if isinstance(named, dict) else None


def _json(content: bytes) -> Any:
    try:
        return json.loads(content)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _safetensors(stream: BinaryIO, size: int) -> str | None:
    length = int.from_bytes(stream.read(8), "little")
    if stream.read(1) != b"{":
        return _NO_HEADER
    if 8 + length > size:
        raise _TooShortError(8 + length)
    if length > LONGEST_HEADER:
        return None
    stream.seek(8)
    try:
        tensors = (each for name, each in _json(stream.read(length)).items() if name != "__metadata__")
        needed = 8 + length + max((int(each["data_offsets"][1]) for each in tensors), default=0)
    except (ValueError, LookupError, TypeError, OverflowError):
        return _NO_HEADER
    if needed > size:
        raise _TooShortError(needed)
    return f"has {size:,} bytes, and by its header only {needed:,}" if needed < size else None


def _skip(stream: BinaryIO, count: int, size: int) -> None:
    if (end := stream.tell() + count) > size:
        raise _TooShortError(end)
    stream.seek(count, os.SEEK_CUR)


def _gguf(stream: BinaryIO, size: int) -> None:
    """Each release of llama.cpp brings new types of tensors, so the last tensor counts as one bit a weight."""

    def number(form: str) -> int:
        if len(content := stream.read(length := struct.calcsize(form))) < length:
            raise _TooShortError(size + 1)
        return int(struct.unpack(form, content)[0])

    stream.seek(4)
    if number("<I") not in (2, 3):
        return
    tensors, values, end = number("<Q"), number("<Q"), 0
    for _ in range(values):
        _skip(stream, number("<Q"), size)
        kind, count = (number("<I"), number("<Q")) if (kind := number("<I")) == 9 else (kind, 1)
        if kind not in (*_GGUF_SIZES, 8) or stream.tell() > 4 * LONGEST_HEADER or count > LONGEST_HEADER:
            return
        for _ in range(count if kind == 8 else 0):
            _skip(stream, number("<Q"), size)
        _skip(stream, count * _GGUF_SIZES.get(kind, 0), size)
    for _ in range(tensors):
        _skip(stream, number("<Q"), size)
        if (dimensions := number("<I")) > 8 or stream.tell() > 4 * LONGEST_HEADER:
            return
        weights = math.prod(number("<Q") for _ in range(dimensions))
        number("<I")
        end = max(end, number("<Q") + weights // 8)
    _skip(stream, end, size)


def _protobuf(stream: BinaryIO, size: int) -> None:
    """An ONNX file is a few numbers, and parts that each start with their length. One of those is the whole graph."""

    def number() -> int:
        value = 0
        for shift in range(0, 70, 7):
            if not (byte := stream.read(1)):
                raise _TooShortError(size + 1)
            value |= (byte[0] & 127) << shift
            if byte[0] < 128:
                break
        return value

    for _ in range(1000):
        if stream.tell() == size or (kind := number() & 7) not in (0, 2):
            return
        value = number()
        _skip(stream, value if kind == 2 else 0, size)
