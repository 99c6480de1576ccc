"""A registered cluster with its discovered nodes and its ledger, and the one way to change that ledger."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from .._base.errors import Conflict, FleetError, NotOwner, Refused
from .._clusters.access.purposes import ADD_PURPOSE
from .._clusters.connect import reach
from .._clusters.discovery import take_over
from .._clusters.identity import Identity, is_ours, read_identity
from .._clusters.records import STATUS, registered, settings_of, stored_nodes, write_dependant
from .._clusters.views import Shortfall
from .._hardware.model import DiscoveredNode
from .._kube.client import Client, is_forbidden
from .._store.store import Store
from .._store.wrapper import retrying
from .amounts import GPUS, group_of, of_node
from .devices import Devices
from .ledger import Ledger, check_change
from .named_flavors import short_names
from .records import LEDGER, ledger_body, ledger_from, stored_ledger
from .views import shortfall_view


class RegisteredCluster:
    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.record = registered(store, name)
        self.name, self.settings = self.record.name, settings_of(self.record)
        self.is_onboarded = "onboarded_on" in self.settings
        self._devices: tuple[set[str], Devices] | None = None

    @cached_property
    def nodes(self) -> list[DiscoveredNode]:
        return stored_nodes(self.store, self.name)

    @cached_property
    def offers(self) -> dict[str, dict[str, int]]:
        return {node["name"]: of_node(node) for node in self.nodes}

    @cached_property
    def short_names(self) -> dict[str, str]:
        return short_names(self.store)

    def ledger(self) -> Ledger:
        return stored_ledger(self.store, self.name)

    def flavors(self, ledger: Ledger) -> set[str]:
        """Those in the pool, and those that are granted although their nodes have gone."""
        return {*group_of(ledger.capacity(self.offers), GPUS), *group_of(ledger.granted(), GPUS)}

    def devices(self, ledger: Ledger) -> Devices:
        if not self._devices or self._devices[0] != ledger.pool.keys():
            self._devices = set(ledger.pool), Devices(self.name, self.nodes, set(ledger.pool))
        return self._devices[1]

    def shortfall(self) -> list[Shortfall]:
        ledger = self.ledger()
        return shortfall_view(ledger, self.offers) if ledger.envelopes else []

    def planned(self, before: Ledger, edit: Callable[[Ledger], Ledger]) -> Ledger:
        after = edit(before)
        check_change(self.name, before, after, self.offers)
        return after

    def change_ledger(self, edit: Callable[[Ledger], Ledger]) -> Ledger:
        """`edit` is called again whenever another run got in between."""

        def attempt() -> Ledger:
            record = self.store.get(LEDGER, self.name)
            after = self.planned(before := ledger_from(record), edit)
            if after == before:
                return after
            if not write_dependant(self.store, LEDGER, self.name, record, ledger_body(self.name, after)):
                registered(self.store, self.name)
            return after

        return retrying(attempt)

    def check_owner(self, client: Client) -> Identity:
        found = read_identity(client)
        if found.uid != self.settings.get("uid", found.uid):
            raise Conflict(f"{client.url} now leads to another cluster than {self.name}. Register it again.")
        self._check_mark(found.granted_from)
        return found

    def claim(self, client: Client, found: Identity) -> None:
        """A cluster that has no mark gets this store's, so that no second store grants it too."""
        try:
            take_over(self.store, self.name, client, found)
        except Conflict:
            self.claim(client, self.check_owner(client))
        except Refused as error:
            why = "needs the purpose projects." if is_forbidden(error) else f"was refused. {error}"
            self.store.warnings.append(f"Another store could grant {self.name} too. Marking it as this one's {why}")

    def claim_if_reachable(self) -> None:
        """An envelope needs no cluster. If that is down, its mark counts as it was last seen."""
        connection = reach(self.store, self.record)
        try:
            with connection as client:
                self.claim(client, self.check_owner(client))
        except (NotOwner, Conflict):
            raise
        except FleetError as error:
            status = self.store.get(STATUS, self.name)
            self._check_mark(status.body.get("granted_from") if status else None)
            self.store.warnings.append(f"{self.name} was not reached, so this goes by its last discovery. {error}")

    def _check_mark(self, granted_from: str | None) -> None:
        if not is_ours(self.store, granted_from):
            raise NotOwner(
                f"{self.name} is granted from another store ({granted_from}), and this one knows nothing of those "
                "grants. Use that store or, if it is given up, run the module cluster with take_over: true."
            )


@contextmanager
def needing(cluster: RegisteredCluster, purpose: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        if not is_forbidden(error):
            raise
        raise Refused(f"The login of {cluster.name} needs the purpose {purpose}. {ADD_PURPOSE} {error}") from None
