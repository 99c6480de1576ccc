"""What the inventory and the variables say of waves and windows."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from ..module_utils._base import windows
from ..module_utils._base.errors import InvalidInput
from ..module_utils._base.quantities import duration
from ..module_utils._input.fields import whole_number
from ..module_utils._input.variables import items
from ..module_utils._roles.site import survey, waves
from ..module_utils._roles.site.state import RunState
from ..module_utils._roles.site.targets import DEFAULT_CLUSTER
from ._variables import HostVariables, or_default

Value = TypeVar("Value")


def read(action: Any, state: RunState, variables: Any) -> waves.Waves:
    """Also notes what the steps of the role `rollout` need."""
    given = HostVariables(action, variables["inventory_hostname"])

    def setting(name: str, rule: Callable[[Any], Value]) -> Value:
        value = given.get(name)
        try:
            return rule(or_default(name, None if value == [] else value))
        except InvalidInput as error:
            raise InvalidInput(str(error) if name in str(error) else f"{name}: {error}") from None

    clusters_of = partial(_clusters_of, action._task.get_variable_manager()._inventory, variables)
    rules = setting("rollout_waves", lambda value: waves.read_rules(items(value), clusters_of))
    most = setting("rollout_max_failures", lambda value: whole_number(str(value)))
    soak = setting("rollout_soak", lambda value: duration(str(value)))
    new, offline, unproven = set(), set(), set()
    for name, cluster in state.clusters.all().items():
        readings = [reading for server in cluster.servers if (reading := state.reading(server))]
        if all(survey.is_silent(state, server) for server in cluster.servers):
            offline.add(name)
        elif not any(reading.facts["k3s"]["joined"] for reading in readings):
            new.add(name)
        mark = next((text for reading in readings if (text := reading.installed["unproven"])), None)
        state.notes(name)["soak"], state.notes(name)["before_change"] = f"{soak:f}", _before(mark)
        unproven.update([name] * bool(mark))
    return waves.Waves(rules, most, new, offline if len(state.clusters.all()) > 1 else (), unproven)


class Windows:
    """Only a cluster that is to be changed is asked about, since each host's variables take time."""

    def __init__(self, action: Any, state: RunState) -> None:
        self._action, self._state = action, state

    def why_closed(self, cluster: str) -> str | None:
        """Each window that any of its hosts has must be open."""
        known = self._state.table("windows")
        if cluster not in known:
            given = {host: HostVariables(self._action, host) for host in self._state.clusters[cluster].hosts}
            known[cluster] = {_text(own.get("rollout_window")): host for host, own in given.items()}
        reasons = [_why_closed(text, host) for text, host in known[cluster].items()]
        return next(filter(None, reasons), None)


def check_variables(hosts: Mapping[str, Mapping[str, Any]]) -> None:
    """As they are written, so that a slip shows on that day, and not when a change is due."""
    for name in ("rollout_waves", "rollout_max_failures", "rollout_soak"):
        differing = [*{str(own.get(name)): host for host, own in hosts.items()}.values()]
        if len(differing) > 1:
            problem = f"{name} holds for the whole run, but differs between {differing[0]} and {differing[1]}"
            raise InvalidInput(f"{problem}. Set it once, in group_vars/all.yml.")
    for text, host in {_text(own.get("rollout_window")): host for host, own in hosts.items()}.items():
        if "{" not in text:
            _why_closed(text, host)


def _why_closed(text: str, host: str) -> str | None:
    try:
        return windows.why_closed(text, datetime.now(UTC))
    except InvalidInput as error:
        raise InvalidInput(f"rollout_window of {host}: {error}") from None


def _text(window: Any) -> str:
    return "; ".join(map(str, window)) if isinstance(window, list) else str(window or "")


def _before(mark: str | None) -> dict[str, Any]:
    """A mark that is damaged still asks for a proof, and excuses nothing."""
    try:
        said = json.loads(mark or "")
        return {"sick": [*said["sick"]], "newest": str(said["newest"])}
    except (ValueError, TypeError, KeyError):
        return {"sick": [], "newest": ""}


def _clusters_of(inventory: Any, variables: Any, pattern: str) -> set[str]:
    if pattern in variables["site_inventory"]["names"]:
        return {pattern}
    named = {host.name for host in inventory.get_hosts(pattern, ignore_limits=True, ignore_restrictions=True)}
    members = (host for group in ("k3s_servers", "k3s_agents") for host in variables["groups"].get(group, ()))
    return {str(variables["hostvars"][it].get("k3s_cluster") or DEFAULT_CLUSTER) for it in members if it in named}
