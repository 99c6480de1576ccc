"""Keeps a step's leases while it works, and gives them back."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from ..._base.errors import FleetError, LeaseLost, Unreachable
from ..._leases.pools.leasing import Lease, release, renew
from ..._store.store import Store

Opener = Callable[[], AbstractContextManager[Store]]

HAND_BACK_SECONDS = 15 * 60
_BEAT_SECONDS = 30
_RETRY_SECONDS = 0.25


class LeaseKeeper:
    """Opens the store anew each time, so that one which was away is found again."""

    def __init__(self, opener: Opener, lease: Lease, addresses: Lease | None = None) -> None:
        self.lease, self.addresses = lease, addresses
        self._opener = opener
        # A quarter of the ttl between renewals, two to get through to the store, and one to stop the command.
        self._beat = min(lease.ttl / 4, _BEAT_SECONDS)
        self._margin = min(lease.ttl / 4, 60)
        self.grace = min(self._margin / 2, 10)
        self._lost: str | None = None
        self._trouble = "the store did not answer"

    def lost(self) -> str | None:
        """Why the work must stop. It never waits for the store, which may hang."""
        expires = min(each.expires for each in (self.lease, self.addresses) if each)
        if not self._lost and time.time() > expires - self._margin:
            return f"The lease of {', '.join(self.lease.names)} could not be renewed in time: {self._trouble}"
        return self._lost

    @contextmanager
    def renewing(self, unused: UnusedAddresses) -> Iterator[None]:
        over = threading.Event()
        renewer = threading.Thread(target=self.keep, args=(unused, over.is_set), daemon=True)
        renewer.start()
        try:
            yield
        finally:
            over.set()
            renewer.join(1)

    def keep(
        self, unused: UnusedAddresses, is_over: Callable[[], bool], after_renewal: Callable[[], None] = lambda: None
    ) -> None:
        due = time.time() + self._beat
        while not is_over():
            try:
                if (now := time.time()) >= due:
                    self.lease = self._renewed(self.lease)
                    self._renew_addresses()
                    due = now + self._beat
                    after_renewal()
                if self.addresses and (count := unused.count()):
                    self._hand_back(self.addresses, count)
                    unused.close()
            except LeaseLost as error:
                self._lost = str(error)
                return
            except (FleetError, OSError) as error:
                self._trouble = str(error)
            time.sleep(_RETRY_SECONDS)

    def give_back(self, *, dirty: bool) -> None:
        """Raises LeaseLost if a lease was not ours to the end. One that cannot be given back will expire."""
        try:
            if not self._patiently(self.lease, dirty):
                raise LeaseLost(f"The lease of {', '.join(self.lease.names)} was released by someone else.")
        except LeaseLost:
            with suppress(FleetError):
                self._give_back_addresses(dirty)
            raise
        self._give_back_addresses(dirty)

    def _give_back_addresses(self, dirty: bool) -> None:
        if self.addresses:
            self._patiently(self.addresses, dirty)

    def _patiently(self, lease: Lease, dirty: bool) -> list[str]:
        deadline = time.time() + min(lease.ttl / 2, _BEAT_SECONDS)
        while True:
            try:
                return self._released(lease, dirty)
            except (FleetError, OSError) as error:
                if isinstance(error, LeaseLost) or time.time() > deadline:
                    raise
            time.sleep(_RETRY_SECONDS)

    def _renew_addresses(self) -> None:
        """Their loss does not end the renewals of the main lease, which a task file goes on using."""
        try:
            self.addresses = self.addresses and self._renewed(self.addresses)
        except LeaseLost as error:
            self._lost = str(error)

    def _hand_back(self, addresses: Lease, count: int) -> None:
        with suppress(LeaseLost):  # The next renewal tells.
            self._released(addresses, False, list(addresses.names[:count]))
            if count >= len(addresses.names):
                self.addresses = None

    def _renewed(self, lease: Lease) -> Lease:
        with self._store() as store:
            return renew(store, lease.type, lease.owner, lease.request, lease_id=lease.id)

    def _released(self, lease: Lease, dirty: bool, names: list[str] | None = None) -> list[str]:
        with self._store() as store:
            return release(store, lease.type, lease.owner, lease.request, dirty=dirty, names=names, lease_id=lease.id)

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with self._opener() as store:
            # Else a store on a share that is away would read as one in which the lease is gone.
            if not store.exists:
                raise Unreachable(f"The store {store.backend.location} is not there.")
            yield store


class UnusedAddresses:
    """The number that a step may write, once and early on, to hand back addresses that it does not need."""

    def __init__(self, shared_dir: Path) -> None:
        self._path = shared_dir / "UNUSED_IP_COUNT"
        self._until = time.monotonic() + HAND_BACK_SECONDS
        self._path.unlink(missing_ok=True)  # An earlier step's number was about other addresses.

    def count(self) -> int:
        with suppress(OSError, ValueError):
            if time.monotonic() < self._until and self._path.is_file():
                with self._path.open(encoding="utf-8-sig") as stream:
                    return max(int(stream.read(100)), 0)
        return 0

    def close(self) -> None:
        self._until = 0
