"""Bytes of users' files as text: a byte order mark decides, else UTF-8 if they are that, else Windows-1252."""

from __future__ import annotations


def decoded(data: bytes) -> str:
    return _decoded(data)[0]


def unicode_text(data: bytes) -> str | None:
    """None for what only a code page explains, as a wrong guess at that would alter a secret."""
    text, encoding = _decoded(data)
    return text if encoding in ("utf-8", "utf-16le", "utf-16be") and "\0" not in text else None


def _decoded(data: bytes) -> tuple[str, str | None]:
    # Not at the top: most runs that import this file read no text.
    from bs4 import UnicodeDammit

    if not data:  # It would log a warning for an empty file.
        return "", "utf-8"
    result = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = result.unicode_markup or ""
    return text, None if text and result.contains_replacement_characters else result.original_encoding
