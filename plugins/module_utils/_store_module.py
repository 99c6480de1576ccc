"""What every module that uses the store shares: its options, and `changed` and the diff from the audit events."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import yaml
from ansible.module_utils.basic import env_fallback

from ._module import Outcome, run_module
from ._store.audit import Event
from ._store.opening import open_store
from ._store.store import Store

KEY_OPTIONS: dict[str, Any] = {
    "master_key": {"type": "str", "no_log": True, "fallback": (env_fallback, ["ACCELFLEET_MASTER_KEY"])},
    "master_key_file": {"type": "path", "fallback": (env_fallback, ["ACCELFLEET_MASTER_KEY_FILE"])},
}
STORE_OPTIONS = {
    "store": {"type": "str", "fallback": (env_fallback, ["ACCELFLEET_STORE"])},
    **KEY_OPTIONS,
    "store_kubeconfig": {"type": "path", "fallback": (env_fallback, ["ACCELFLEET_STORE_KUBECONFIG"])},
    "store_context": {"type": "str", "fallback": (env_fallback, ["ACCELFLEET_STORE_CONTEXT"])},
}
# For roles. An option that a task sets to `omit` would hide its module_defaults, so a host's choice has other names.
HOST_STORE_OPTIONS = {"host_store": {"type": "str"}, "host_master_key_file": {"type": "path", "no_log": False}}


Act = Callable[[Store, dict[str, Any]], Outcome]


def run_with_store(argument_spec: Mapping[str, Any], act: Act) -> None:
    run_module(argument_spec, partial(with_store, act))


def store_choice(options: Mapping[str, Any]) -> list[Any]:
    """The arguments of `open_store`."""
    return [options.get(f"host_{name}") or options.get(name) for name in STORE_OPTIONS]


def with_store(act: Act, options: dict[str, Any], check_mode: bool) -> Outcome:
    """Call `act` with the open store, and with those of the module's own options that were given."""
    given = {name: value for name, value in options.items() if name not in STORE_OPTIONS and value is not None}
    with open_store(*store_choice(options), check_mode=check_mode) as store:
        outcome = act(store, given)
        if not store.exists:
            store.warnings.append(
                f"There is no store at {store.backend.location} yet. Check `store` if there should be."
            )
    return replace(
        outcome,
        changed=outcome.changed or bool(store.events),
        diff=chain(outcome.diff, _diff(event for event in store.events if event["kind"] not in outcome.kinds_in_diff)),
        warnings=list(dict.fromkeys([*store.warnings, *outcome.warnings])),
    )


def _diff(events: Iterable[Event]) -> Iterator[tuple[str, str, str]]:
    for event in events:
        before, after = (yaml.safe_dump(event[side]) if event[side] else "" for side in ("before", "after"))
        yield f"{event['kind']} {event['name']}", before, after
