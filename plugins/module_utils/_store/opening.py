"""From the store's options to an open store."""

from __future__ import annotations

import getpass
import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from .._base.errors import InvalidInput
from .master_key import KeySource
from .sqlite import Sqlite
from .store import Store

DEFAULT_STORE = "~/.local/share/accelfleet/fleet.db"
DEFAULT_KEY_FILE = "~/.config/accelfleet/master.key"


@contextmanager
def open_store(
    location: str | None,
    master_key: str | None = None,
    master_key_file: str | None = None,
    *,
    check_mode: bool = False,
) -> Iterator[Store]:
    if location and "://" in location:
        raise InvalidInput("store is a URL, and only the path of a SQLite file is supported. Give a path.")
    key = KeySource(user_path(master_key_file or DEFAULT_KEY_FILE), master_key)
    with closing(Sqlite(user_path(location or DEFAULT_STORE))) as backend:
        store = Store(backend, key, _who(), check_mode=check_mode)
        yield store
        store.finish()


def user_path(text: str) -> Path:
    # Path.expanduser raises for an unknown user.
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111


def _who() -> str:
    try:
        user = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        user = f"uid {os.getuid()}"  # A container may run under an id that has no name.
    return os.environ.get("ACCELFLEET_ACTOR") or f"{user}@{socket.gethostname()}"
