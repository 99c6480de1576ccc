"""Making a cluster agree with its ledger. Until a project's namespace has followed, it is listed as unsynced."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from .._base.errors import Conflict, FleetError, Refused
from .._base.names import some_of
from .._capacity.caveats import INSTALL
from .._capacity.cluster_state import ClusterState, Enforcement, in_parallel, read_enforcement, read_state
from .._capacity.drift import Change, by_hand, is_open, project_changes, shared_by_hand, shared_changes
from .._capacity.gains import gains, lowers
from .._capacity.ledger import Ledger
from .._capacity.records import note_drift
from .._capacity.registered_cluster import RegisteredCluster, needing
from .._capacity.strays import stray_warnings
from .._clusters.access import policies
from .._clusters.connect import reach
from .._clusters.discovery import CONNECTED
from .._clusters.views import cluster_view
from .._kube.client import Client, is_forbidden
from .._kube.objects import Difference
from .._registry.edit import sync_pull_secrets
from .._registry.records import REGISTRY
from .._store.store import Record, Store
from .pods import with_classless
from .writing import make

Changes = Mapping[str, list[Change]]


def sync_clusters(store: Store, clusters: Iterable[Record]) -> tuple[list[Difference], dict[str, str]]:
    """Every project and pull secret of those that are connected and ours. Returns the diff, and the failures."""
    differences, failures = [], {}
    for record in clusters:
        cluster, view = RegisteredCluster(store, record.name), cluster_view(store, record)
        ledger = cluster.ledger()
        projects = sorted({*ledger.quotas, *ledger.unsynced})
        if not ((projects or store.get(REGISTRY, record.name)) and view["status"] == CONNECTED and view["grantable"]):
            continue
        connection, run = reach(store, record), None
        try:
            with connection as client:
                found, run = cluster.check_owner(client), Sync(cluster, client)
                state = run.read(projects, ledger)
                run.hold_revived(state, projects, None, ledger)
                cluster.claim(client, found)
                run.carry_out(projects, None, state)
                store.warnings += stray_warnings(client, record.name, cluster.ledger())
        except FleetError as error:
            failures[record.name] = str(error)
        differences += run.differences if run else []
    return differences, failures


def sync(cluster: RegisteredCluster, client: Client, projects: Iterable[str]) -> list[Difference]:
    names, run, ledger = list(projects), Sync(cluster, client), cluster.ledger()
    run.hold_revived(state := run.read(names, ledger), names, names, ledger)
    run.carry_out(names, names, state)
    return run.differences


def lacks_rights(cluster: str, why: object) -> Refused:
    return Refused(
        f"The login of {cluster} cannot enforce grants. It needs the purpose projects as this release has it, and the "
        f"admission policies. {INSTALL} {str(why).rstrip('.')}."
    )


class Sync:
    """While it is only `revoking`, a login that cannot enforce grants fails nothing."""

    def __init__(self, cluster: RegisteredCluster, client: Client, *, revoking: bool = False) -> None:
        self.cluster, self.client, self.revoking = cluster, client, revoking
        self.differences: list[Difference] = []
        self.enforcement: Enforcement | None = None
        self._failures: list[FleetError] = []

    def read(self, projects: Collection[str], ledger: Ledger) -> ClusterState:
        with needing(self.cluster, "projects"):
            state = read_state(self.client, projects, enforcement=any(it.enforced for it in ledger.quotas.values()))
        return with_classless(self.client, state, ledger, self.cluster.devices(ledger))

    def changes(self, projects: Iterable[str], ledger: Ledger, state: ClusterState) -> Changes:
        return {name: project_changes(name, ledger, self.cluster.devices(ledger), state) for name in projects}

    def hold_revived(
        self, state: ClusterState, projects: list[str], pull_secrets_in: list[str] | None, ledger: Ledger
    ) -> None:
        """After a restore, refuse what the ledger would give. The cluster tells, as the old store may be lost.

        A new grant waits too: its cards may be those of a grant that the backup lacks, and the cluster still has.
        """
        store = self.cluster.store
        store.refuse_if_read_only()
        if not store.unaccepted_restore():
            return
        changes = self.changes((name for name in projects if name in ledger.quotas), ledger, state)
        revived = [f"in {project}, {each}" for project, due in changes.items() for each in gains(due)]
        (view := store.rehearsal()).check_mode = True
        secrets = sync_pull_secrets(RegisteredCluster(view, self.cluster.name), self.client, pull_secrets_in)
        revived += [f"{title} is written" for title, _, after in secrets if after]
        if revived:
            store.refuse_if_unaccepted("; ".join(revived))

    def carry_out(self, projects: list[str], pull_secrets_in: list[str] | None, state: ClusterState | None) -> None:
        """Without `pull_secrets_in`, those of all namespaces are mended. `state` is what was just read, if it holds."""
        left: list[str] | None = projects
        # Another run may have written an older quota after ours, so this ends only when the ledger has stood still.
        while left is not None:
            applied = self.cluster.ledger()
            left, state = self._round(left, applied, state or self.read(left, applied)) or None, None
        try:
            self.differences += sync_pull_secrets(self.cluster, self.client, pull_secrets_in)
        except FleetError as error:
            self._failures.append(error)
        if failures := self._failures:
            said = " ".join(dict.fromkeys(map(str, failures[:5])))
            again = "Once that is mended, run again." if isinstance(failures[0], Refused) else "Run again to mend it."
            raise type(failures[0])(f"The store has the change, but the cluster does not yet. {said} {again}")

    def install_policies(self, found: Enforcement, *, dry: bool) -> Enforcement:
        """Where the login may. Returns the cluster as it then is. Only the policy that steers can be done without."""
        try:
            differences = policies.install(self.client, found.outdated, dry=dry)
        except Refused as error:
            if not is_forbidden(error):
                raise
            if found.served.holding and not found.holds:
                raise lacks_rights(self.cluster.name, error) from None
            return found
        if differences and not dry:
            policies.await_effect()
        if dry == self.cluster.store.check_mode:
            self.differences += differences
        return replace(found, outdated=())

    def label_nodes(self, found: Enforcement | None = None, ledger: Ledger | None = None) -> list[Difference]:
        """And make the priority classes."""
        ledger = ledger or self.cluster.ledger()
        with needing(self.cluster, "projects"):
            changes = shared_changes(ledger, self.cluster.devices(ledger), found or read_enforcement(self.client))
            return [each for made in in_parallel(self.client, self._make, changes) for each in made]

    def _round(self, projects: list[str], applied: Ledger, state: ClusterState) -> list[str]:
        """Returns the projects that another run has changed in the meantime."""
        changes = self.changes(projects, applied, state)
        self._note_drift(applied, state, changes)
        is_enforced = self._enforce(applied, state)
        done = self._in_waves(applied, state, changes)
        done = {name for name in done if is_enforced or not (name in applied.quotas and applied.quotas[name].enforced)}

        def stands(now: Ledger, name: str) -> bool:
            return now.quotas.get(name) == applied.quotas.get(name) and now.pool.keys() == applied.pool.keys()

        now = self.cluster.change_ledger(
            lambda now: replace(
                now, unsynced=[name for name in now.unsynced if not (name in done and stands(now, name))]
            )
        )
        return [name for name in projects if not stands(now, name)]

    def _note_drift(self, ledger: Ledger, state: ClusterState, changes: Changes) -> None:
        store, cluster, found = self.cluster.store, self.cluster.name, state.enforcement
        synced = [name for name in changes if name in ledger.quotas and name not in ledger.unsynced]
        drifted = {name: titles for name in synced if (titles := by_hand(changes[name]))}
        # Of a project that was not read, the models may have changed too.
        moving = {name for name in ledger.quotas if changes.get(name, True)}
        lost = shared_by_hand(ledger, self.cluster.devices(ledger), found, moving) if found else []
        shared = [each.title for each in lost if not self._is_gone(each)]
        if marked := drifted or {name: [] for name in synced[:1] if shared}:
            note_drift(store, cluster, marked, shared)
        store.warnings += [
            f"In {name} on {cluster}, these were changed by hand, and are put back: {', '.join(titles)}."
            for name, titles in drifted.items()
        ]
        if shared:
            said = some_of(shared, 20)
            store.warnings.append(f"On {cluster}, these were changed by hand or made anew, and are put back: {said}.")

    def _enforce(self, ledger: Ledger, state: ClusterState) -> bool:
        """The policies, the classes and the nodes' labels. False if they are not as they should be."""
        try:
            if state.denied:
                raise lacks_rights(self.cluster.name, state.denied)
            if found := state.enforcement:
                self.differences += self.label_nodes(found, ledger)
                self.enforcement = self.install_policies(found, dry=self.cluster.store.check_mode)
        except FleetError as error:
            if self.revoking and isinstance(error, Refused):
                self.cluster.store.warnings.append(str(error))
            else:
                self._failures.append(error)
            return False
        return True

    def _in_waves(self, ledger: Ledger, state: ClusterState, changes: Changes) -> set[str]:
        """Projects that only lose go first and those that only gain last, so that no card is open to two at once."""

        def attempt(project: str) -> tuple[list[Difference], FleetError | None]:
            made: list[Difference] = []
            try:
                refuse_if_ending(project, ledger, state)
                with needing(self.cluster, "projects"):
                    for change in changes[project]:
                        made += self._make(change)
            except FleetError as error:
                return made, error
            return made, None

        waves: tuple[list[str], ...] = ([], [], [])
        for name, due in changes.items():
            waves[0 if name not in ledger.quotas else 2 if not lowers(due) else bool(gains(due))].append(name)
        done: set[str] = set()
        for wave in waves:
            for name, (made, error) in zip(wave, in_parallel(self.client, attempt, wave), strict=True):
                self.differences += made
                self._failures += [error] if error else []
                done |= set() if error else {name}
            if any(name not in done and is_open(state.namespaces.get(name)) for name in wave):
                break
        return done

    def _is_gone(self, change: Change) -> bool:
        """Whether it is for a node that has been deleted since it was discovered."""
        subject = change.subject
        return subject["kind"] == "Node" and not self.client.exists(f"/api/v1/nodes/{subject['metadata']['name']}")

    def _make(self, change: Change) -> list[Difference]:
        if self.cluster.store.check_mode:
            return [] if self._is_gone(change) else [change.difference()]
        return [change.difference()] if make(self.client, change) else []


def refuse_if_ending(project: str, ledger: Ledger, state: ClusterState) -> None:
    if project in ledger.quotas and project in state.namespaces and not is_open(state.namespaces[project]):
        raise Conflict(f"The namespace {project} is being deleted. Run again when it has gone.")
