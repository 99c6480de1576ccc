"""The discovery that follows a cloud's profile when its file is applied. Its failure is stored, and fails nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from typing import TypedDict
from urllib.parse import urlsplit

from ..._base.errors import FleetError, Timeout, Unreachable
from ..._base.names import some_of
from ..._store.faults import Fault
from ..._store.store import Store
from ..changes import Changes, commit
from ..clouds import adapters, at_hand
from ..clouds.contract import Account, Discovery
from ..profiles.model import OPENSTACK, Profile
from ..records import CATALOG, SECRET, discovered_scope, failed_scope, lacks_prices
from ..rules import readiness
from ..snapshot import Snapshot
from . import discovery
from .model import Catalog, Failure, scope_of

_THREADS = 8
_THIS_MACHINE = {"127.0.0.1", "::1", "localhost"}
DISCOVERED, FAILED, NO_CREDENTIALS, WOULD_DISCOVER = "discovered", "failed", "no_credentials", "would_discover"


class Due(TypedDict):
    """A profile whose catalog had not been discovered as it now is, or not in full."""

    name: str
    outcome: str
    ready: bool
    reason: str


def discover_due(store: Store, profiles: Iterable[Profile], *, any_login: bool) -> list[Due]:
    """`profiles` are as they were just stored. With `any_login`, a library may look wherever it does."""
    before = Snapshot(store)
    clouds = [each for each in profiles if each.open_zones and _is_discovered(before, each, any_login)]
    due = [each for each in clouds if _is_due(before, each)]
    due = [each for each in due if any_login or not _is_whole_by_hand(before, each)]
    outcomes = _discover(before, due, any_login)
    now, listed = Snapshot(store), []
    for profile in due:
        catalog, outcome = now.catalog(profile.name), outcomes[profile.name]
        reason = readiness(profile, catalog, (), now.records(SECRET)).reason
        listed.append(Due(name=profile.name, outcome=outcome, ready=not reason, reason=reason))
    return listed


def _is_due(snapshot: Snapshot, profile: Profile) -> bool:
    record = snapshot.record(CATALOG, profile.name)
    is_whole = discovery.covers(discovered_scope(record), profile) and not lacks_prices(record)
    return not is_whole or failed_scope(record) == scope_of(profile)


def _is_discovered(snapshot: Snapshot, profile: Profile, any_login: bool) -> bool:
    if profile.platform != OPENSTACK:
        return profile.platform in at_hand.PLATFORMS
    # There are many OpenStacks, and the one in this machine's clouds.yaml may be another than the profile's.
    return "credentials" in profile.settings or (any_login and not _is_whole_by_hand(snapshot, profile))


def _is_whole_by_hand(snapshot: Snapshot, profile: Profile) -> bool:
    """Whoever lists the types has chosen what may be bought."""
    catalog = snapshot.catalog(profile.name)
    return not catalog.discovered and not readiness(profile, catalog, (), snapshot.records(SECRET)).reason


def _discover(before: Snapshot, due: list[Profile], any_login: bool) -> dict[str, str]:
    """Only this thread uses the store. Each catalog is stored as it comes, so a killed run keeps those."""
    store, outcomes, readings = before.store, {}, {}
    keyless = defaultdict(list)
    threads = ThreadPoolExecutor(_THREADS)
    try:
        for profile in due:
            try:
                account = _account(before, profile, any_login)
                if not store.check_mode:
                    readings[threads.submit(adapters.discoverer(profile), account)] = profile
                outcomes[profile.name] = WOULD_DISCOVER
            except at_hand.NoKeysError as lack:
                outcomes[profile.name] = NO_CREDENTIALS
                keyless[str(lack)].append(profile.name)
            except FleetError as error:
                outcomes[profile.name] = _fail(store, profile, error)
        for reading in as_completed(readings):
            profile = readings.pop(reading)
            outcomes[profile.name] = _keep(store, profile, reading.result)
    finally:
        threads.shutdown(cancel_futures=True)
    store.warnings += [
        f"No keys are at hand for {some_of(names)}, so no catalog was discovered. {why}"
        for why, names in keyless.items()
    ]
    return outcomes


def _account(snapshot: Snapshot, profile: Profile, any_login: bool) -> Account:
    """A profile that names a secret is never read with other credentials."""
    secret = profile.settings.get("credentials")
    # A file may be someone else's, so it does not get to say where keys are sent.
    elsewhere = {urlsplit(url).hostname for url in profile.settings.get("endpoints", {}).values()} - _THIS_MACHINE
    if not any_login and secret and not snapshot.record(SECRET, secret):
        raise at_hand.NoKeysError(f"Store the secret {secret} with fleet_secret, and apply the file again.")
    if not any_login and elsewhere:
        raise at_hand.NoKeysError("Keys go to the hosts in accelfleet.io/endpoints only with discover: true.")
    account = adapters.account_of(snapshot.store, profile)
    try:
        return account if secret or any_login else at_hand.with_keys(profile.platform, account)
    except at_hand.NoKeysError as lack:
        raise at_hand.NoKeysError(
            f"{lack} Or name a stored secret in accelfleet.io/credentials, or set discover: true to use a login or "
            "this machine's role."
        ) from None


def _keep(store: Store, profile: Profile, read: Callable[[], Discovery]) -> str:
    try:
        found = discovery.accepted(store, profile, read())
        _change(store, profile, lambda catalog: discovery.refreshed(profile, catalog, found))
    except FleetError as error:
        return _fail(store, profile, error)
    store.warnings += discovery.catalog_warnings(profile, Snapshot(store).catalog(profile.name))
    return DISCOVERED


def _fail(store: Store, profile: Profile, error: FleetError) -> str:
    if isinstance(error, Fault):
        raise error

    def marked(catalog: Catalog) -> Catalog:
        if catalog.discovered and discovery.covers(catalog.discovered.scope, profile):
            return catalog  # Another run has meanwhile done better.
        return replace(catalog, failure=Failure(scope_of(profile), error.code, str(error)))

    _change(store, profile, marked)
    store.warnings.append(f"{profile.name} is stored, but its discovery failed. {error}")
    return FAILED


def refresh(store: Store, profile: Profile) -> Discovery:
    """A profile that its cloud now turns away is not ready, though its catalog stays. An outage says nothing of it."""
    try:
        return discovery.discover(store, profile)
    except FleetError as error:
        is_known = discovery.covers(discovered_scope(store.get(CATALOG, profile.name)), profile)
        if is_known and profile.open_zones and not isinstance(error, Fault | Unreachable | Timeout):
            failure = Failure(scope_of(profile), error.code, discovery.cause_of(profile, error))
            _change(store, profile, lambda catalog: replace(catalog, failure=failure))
        raise


def _change(store: Store, profile: Profile, change: Callable[[Catalog], Catalog]) -> None:
    """Nothing is written if another run has meanwhile removed the profile, or pointed it elsewhere."""

    def plan(snapshot: Snapshot) -> Changes:
        stored = snapshot.profiles.get(profile.name)
        if not stored or scope_of(stored) != scope_of(profile):
            return Changes()
        return Changes(catalogs={profile.name: change(snapshot.catalog(profile.name))})

    commit(store, plan)
