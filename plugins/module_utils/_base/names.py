"""Rules for names that end up in Kubernetes, file names and messages.

The `is_` rules only judge. The others return the name in its one spelling, or raise InvalidInput with a phrase that
follows the field's name.
"""

from __future__ import annotations

import difflib
import re
import zlib
from collections.abc import Iterable
from functools import lru_cache

from .errors import InvalidInput

_DNS_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_DNS_NAME = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*")
_WORD = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?")
# Each key of a secret can become a file.
_SECRET_KEY = re.compile(r"(?!\.\.|\.$)[A-Za-z0-9._-]+")
_WORD_RULE = "Use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end."
_LONGEST_SHOWN = 80


def shown(text: str) -> str:
    """Quote text for a message, unless it could be a key that was pasted in the wrong place."""
    if len(text) > _LONGEST_SHOWN or "PRIVATE KEY" in text or "\n" in text:
        return f"(a text of {len(text)} characters)"
    return repr(text)


def some_of(names: Iterable[str], most: int = 5, separator: str = ", ") -> str:
    """For a message: the first few, and how many more there are."""
    listed = list(names)
    return separator.join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def folded(name: str) -> str:
    """What `Private IP`, `privateIp` and `private_ip` have in common."""
    return "".join(filter(str.isalnum, name)).lower()


def registered_name(cluster: str) -> str:
    """An inventory allows more names for a cluster than the registry does."""
    name = re.sub("[^a-z0-9]", "-", cluster.lower()).strip("-")
    if len(name) > 40:
        return f"{name[:31]}-{zlib.crc32(cluster.encode()):08x}"
    return name if len(name) >= 3 else f"k3s-{name}"


@lru_cache(maxsize=256)
def near_miss(name: str, known: tuple[str, ...]) -> str | None:
    """The known name that `name` is probably a misspelling of."""
    spellings = {folded(candidate): candidate for candidate in known}
    typed = folded(name)
    close = difflib.get_close_matches(typed, spellings, n=1, cutoff=0.8)
    # Two swapped letters in a short word fall below any useful cutoff.
    close = close or [spelling for spelling in spellings if sorted(spelling) == sorted(typed)]
    return spellings[close[0]] if close else None


def is_node_name(text: str) -> bool:
    # A node's name may be longer, but kubelet also puts it in a label.
    return len(text) <= 63 and bool(_DNS_NAME.fullmatch(text))


def is_subdomain(text: str) -> bool:
    return len(text) <= 253 and bool(_DNS_NAME.fullmatch(text))


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(_WORD.fullmatch(name) and (not slash or (len(prefix) <= 253 and _DNS_NAME.fullmatch(prefix))))


def is_label_value(text: str) -> bool:
    return not text or bool(_WORD.fullmatch(text))


def node_name(text: str) -> str:
    name = text.lower()
    if not text.isascii() or not is_node_name(name):
        raise InvalidInput(
            f"{shown(text)} cannot name a Kubernetes node. "
            "Use at most 63 letters, digits, '-' and '.', with a letter or digit at each end."
        )
    return name


def plain_name(text: str) -> str:
    """A name that is safe as a file name, a label value and part of an SSH option."""
    return label_value(text).lower()


def secret_name(text: str) -> str:
    if len(text) > 253 or not _SECRET_KEY.fullmatch(text):
        raise InvalidInput(f"{shown(text)} is not allowed. Use at most 253 letters, digits, '-', '_' and '.'.")
    return text


def suggestion(name: str, known: Iterable[str]) -> str:
    """What to say after "there is no such thing"."""
    names = tuple(known)
    if meant := near_miss(name, names):
        return f"Did you mean {meant}?"
    return (
        f"There are: {', '.join(names[:10])}{', ...' if len(names) > 10 else '.'}" if names else "There are none yet."
    )


def label_value(text: str) -> str:
    if not _WORD.fullmatch(text):
        raise InvalidInput(f"{shown(text)} is not allowed. {_WORD_RULE}")
    return text


def label_key(text: str) -> str:
    if not is_label_key(text):
        raise InvalidInput(f"{shown(text)} cannot name a label. {_WORD_RULE} A domain and '/' may come first.")
    return text
