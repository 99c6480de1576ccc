"""Bytes of users' files as text."""

from __future__ import annotations

import json


def decoded(data: bytes, errors: str = "replace") -> str:
    """UTF-8, or UTF-16 as PowerShell writes it. No code page, as a wrong guess at one would alter a secret."""
    return data.decode(json.detect_encoding(data), errors)
