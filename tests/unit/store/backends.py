"""The back ends that must pass the contract, and one that stops where a test says."""

from contextlib import closing, contextmanager, nullcontext

from ansible_collections.accelfleet.core.plugins.module_utils._store.audit import read_trail
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.check_mode import CheckModeBackend
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.sqlite import Sqlite


def all_events(backend):
    return read_trail(backend, lambda event: event, None, None)


@contextmanager
def sqlite(folder):
    opened = []

    def connect():
        opened.append(Sqlite(folder / "contract.db"))
        return opened[-1]

    yield connect
    for backend in opened:
        backend.close()


@contextmanager
def rehearsal(folder):
    with closing(Sqlite(folder / "contract.db")) as real:
        backend = CheckModeBackend(real)
        yield lambda: backend


# Each gives a function that connects once more to the same, empty store.
BACKENDS = {"sqlite": sqlite, "rehearsal": rehearsal}


class Killed(BaseException):
    pass


class Interrupted:
    """Calls `interruption` before its write number `at`. It has no bulk writes, as a hub has none."""

    has_transactions = False

    def __init__(self, real, at, interruption=None):
        self._real, self._left, self._interruption = real, at, interruption
        self.interrupted = False

    def __getattr__(self, name):
        if name in ("create", "replace", "delete"):
            self._left -= 1
            if self._left < 0 and not self._interruption:
                self.interrupted = True
                raise Killed
            if self._left == -1:
                self.interrupted = True
                self._interruption()
        return nullcontext if name == "bulk" else getattr(self._real, name)


def interrupting(monkeypatch, at, interruption=None):
    """The next store that a module opens is interrupted. Returns a list that will hold its back end."""
    made = []

    def connect(path):
        if made:
            return Sqlite(path)
        made.append(Interrupted(Sqlite(path), at, interruption))
        return made[0]

    monkeypatch.setattr("ansible_collections.accelfleet.core.plugins.module_utils._store.opening.Sqlite", connect)
    return made
