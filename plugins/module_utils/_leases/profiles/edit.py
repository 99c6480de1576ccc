"""Cluster profiles and pools into the store, from a module's options or from ci-operator's and Boskos' files."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..._base.errors import InvalidInput
from ..._input.locations import Findings
from ..._store.store import Store
from ..._store.wrapper import retrying
from ..pools.boskos import BoskosConfig
from ..pools.records import POOL, pool_from, remove_pools, save_pools
from .changes import Edits, Plan, write_groups
from .ci_operator import ProfilesConfig
from .records import stored_groups, stored_profiles

_MOST_AT_ONCE = 5000
# The older layout has no cluster_type, and neither has image_format. So those two stay if a file leaves them out.
_REPLACED = dict.fromkeys(("lease_type", "secret", "ip_pool_lease_type", "set_members", "owners"))


def edit_profile(store: Store, name: str, values: Mapping[str, Any] | None) -> None:
    """None removes it."""

    def attempt() -> None:
        plan = Plan(store, {name: values})
        Findings([f"{name}: {problem}" for _, problem in plan.problems()]).raise_faults()
        plan.write()
        store.warnings += plan.warnings()

    retrying(attempt)


def check_configs(
    store: Store, config: ProfilesConfig, boskos: BoskosConfig, findings: Findings, *, absent: bool, prune: bool
) -> None:
    """Writes nothing. Adds to `findings`, or raises InUse."""
    if max(len(config.profiles), len(config.groups), len(boskos.pools)) > _MOST_AT_ONCE:
        raise InvalidInput(f"There are over {_MOST_AT_ONCE:,} cluster profiles, groups or pools. Apply fewer at once.")
    if config.profiles and not absent:
        plan = Plan(store, _edits(store, config, prune=prune))
        for name, problem in plan.problems():
            findings.faults_of(config.profiles[name].place, name, [problem])
        new = [name for name, each in config.profiles.items() if name not in plan.before]
        if untyped := [name for name in new if "cluster_type" not in config.profiles[name].values]:
            findings.warnings.append(
                f"A new profile with no cluster_type gets its name as that: {', '.join(untyped[:10])}"
                f"{', ...' if len(untyped) > 10 else '.'} Set another with cluster_profile."
            )
    if config.exceptions and not any(each.values.get("set_members") for each in config.profiles.values()):
        findings.warnings.append("tests_exceptions have no effect: they go with the sets that are applied with them.")
    if not findings.faults:
        try:
            apply_configs(store.rehearsal(), config, boskos, absent=absent, prune=prune)
        except InvalidInput as error:
            places = [*boskos.places.values(), *(each.place for each in config.profiles.values())]
            findings.faults.append(f"{', '.join(dict.fromkeys(place.file for place in places))}: {error}")


def apply_configs(store: Store, config: ProfilesConfig, boskos: BoskosConfig, *, absent: bool, prune: bool) -> None:
    # Pools go first, since a job may have taken a lease after the check.
    if absent:
        remove_pools(store, list(boskos.pools))
    elif boskos.pools:
        # No file can describe a pool that is made from devices.
        others = [pool_from(each) for each in store.items(POOL) if each.name not in boskos.pools] if prune else []
        remove_pools(store, [pool.type for pool in others if not pool.of_devices])
        save_pools(store, list(boskos.pools.values()))
    if config.profiles or config.groups:
        retrying(partial(_write_profiles, store, config, absent=absent, prune=prune))


def _write_profiles(store: Store, config: ProfilesConfig, *, absent: bool, prune: bool) -> None:
    plan = Plan(store, dict.fromkeys(config.profiles) if absent else _edits(store, config, prune=prune))
    others = dict.fromkeys(stored_groups(store) if prune and config.profiles else ())
    with store.bulk():
        plan.write()
        write_groups(store, dict.fromkeys(config.groups) if absent else others | config.groups)
    store.warnings += plan.warnings()


def _edits(store: Store, config: ProfilesConfig, *, prune: bool) -> Edits:
    others = dict.fromkeys(stored_profiles(store) if prune and config.profiles else ())
    of_sets = {"tests_exceptions": tuple(dict.fromkeys(config.exceptions)), "opens_members": True}
    return others | {name: _REPLACED | each.values | of_sets for name, each in config.profiles.items()}
