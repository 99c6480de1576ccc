"""Waiting with a deadline."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from .errors import Unreachable

Result = TypeVar("Result")


def poll(read: Callable[[], Result], done: Callable[[Result], bool], timeout: float, interval: float = 1) -> Result:
    """The first result that is done, or the last before the deadline. A server that is restarting gets time too."""
    deadline = time.monotonic() + timeout
    while True:
        last_try = time.monotonic() >= deadline
        try:
            result = read()
        except Unreachable:
            if last_try:
                raise
        else:
            if last_try or done(result):
                return result
        time.sleep(interval)
