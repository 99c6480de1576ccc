"""From the store's options to an open store."""

from __future__ import annotations

import getpass
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from .._base.awx import refuse_if_it_would_vanish
from .backends.contract import Backend
from .backends.sqlite import Sqlite
from .faults import Fault, StoreUnreachable
from .locations import SCHEME, HubLocation, located, user_path
from .master_key import KeySource
from .store import Store
from .wrapper import FORMERLY

DEFAULT_STORE = "~/.local/share/accelfleet/fleet.db"
DEFAULT_KEY_FILE = "~/.config/accelfleet/master.key"
_REQUEST_SECONDS = 30
_STORED = "Some or all of the change is stored. Run the same task again, which does nothing twice."

# The stores that are open, with the names that their records may call them by. A cluster's record says in which store
# its gateway's key is, and that must still lead here after a move, and with this run's login.
_OPEN: list[tuple[set[str], Path | HubLocation]] = []


@contextmanager
def open_store(
    location: str | None,
    master_key: str | None = None,
    master_key_file: str | None = None,
    kubeconfig: str | None = None,
    context: str | None = None,
    *,
    check_mode: bool = False,
) -> Iterator[Store]:
    place = place_of(location, kubeconfig, context)
    if not (kubeconfig or context):
        place = next((open_one for names, open_one in _OPEN if str(place) in names), place)
    warnings: list[str] = []
    with open_backend(place, warnings.append) as backend, ExitStack() as stack:
        store = Store(backend, key_source(master_key, master_key_file), actor(), check_mode=check_mode)
        store.warnings += warnings
        names = {str(place), *(store.opened_head.body.get(FORMERLY, ()) if store.opened_head else ())}
        _OPEN.append((names, place))
        stack.callback(_OPEN.remove, (names, place))
        try:
            yield store
            store.finish()
        except (Fault, OSError) as error:
            # Not `refused`, which says that nothing has changed.
            if not store.has_written or _STORED in str(error):
                raise
            raise StoreUnreachable(f"{str(error).rstrip('.')}. {_STORED}", outcome="unknown") from None


def place_of(location: str | None, kubeconfig: str | None, context: str | None) -> Path | HubLocation:
    kubeconfig = kubeconfig or os.environ.get("ACCELFLEET_STORE_KUBECONFIG")
    return located(location or DEFAULT_STORE, kubeconfig, context or os.environ.get("ACCELFLEET_STORE_CONTEXT"))


def usual_location() -> str:
    """Of the store that a task uses unless it names one."""
    return str(place_of(os.environ.get("ACCELFLEET_STORE"), None, None))


def key_source(master_key: str | None, master_key_file: str | None) -> KeySource:
    return KeySource(user_path(master_key_file or DEFAULT_KEY_FILE), master_key)


@contextmanager
def open_backend(place: Path | HubLocation, warn: Callable[[str], object] = lambda _: None) -> Iterator[Backend]:
    if isinstance(place, Path):
        refuse_if_it_would_vanish("The store", place, f"Use a hub: {SCHEME}NAMESPACE.")
        with closing(Sqlite(place)) as backend:
            yield backend
        return
    # Here, so that a run on a file does not wait for urllib3 to load.
    from .._kube.kubeconfig.logins import logged_in
    from .backends.hub import Hub

    with logged_in(place.kubeconfig, place.context, "store_", _REQUEST_SECONDS, warn) as client:
        yield Hub(client, place.namespace)


def actor() -> str:
    try:
        user = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        user = f"uid {os.getuid()}"  # A container may run under an id that has no name.
    return os.environ.get("ACCELFLEET_ACTOR") or f"{user}@{socket.gethostname()}"
