"""Regular expressions from users' files, which may backtrack for ever in Python though they do not in Go."""

from __future__ import annotations

import re
import signal
import warnings
from collections.abc import Sequence

from ..._base.errors import InvalidInput
from ..._base.names import shown

_LONGEST = 500
_CPU_SECONDS = 1.0


def pattern(text: str) -> str:
    if len(text) > _LONGEST:
        raise InvalidInput(f"has a regular expression of over {_LONGEST} characters. Split it.")
    try:
        # Python only warns of what it reads otherwise than Go, such as [[:alpha:]].
        with warnings.catch_warnings(action="error"):
            re.compile(text)
    except (re.error, Warning, OverflowError, RecursionError) as error:
        raise InvalidInput(f"has {shown(text)}, which Python cannot read as a regular expression: {error}.") from None
    return text


def any_row_matches(rows: Sequence[Sequence[str]], texts: Sequence[str]) -> bool:
    """Whether in some row each pattern matches the whole of its text. For the main thread only."""

    def give_up(*_: object) -> None:
        raise InvalidInput(
            f"The set's tests_exceptions take too long to match {', '.join(map(shown, texts))}. "
            "Simplify them: a repeat inside a repeat, as in (a+)+, is the usual cause."
        )

    # This timer counts processor time, so a busy machine does not set it off, and Ansible's own alarm is left alone.
    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    try:
        return any(all(map(re.fullmatch, row, texts)) for row in rows)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
