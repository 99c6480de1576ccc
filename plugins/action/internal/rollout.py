from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ...module_utils._roles.site.rollout import Listed, Rollout
from ...module_utils._roles.site.state import RunState
from ...plugin_utils import _progress
from ...plugin_utils._action import RunAction

_KEY = "current"


class ActionModule(RunAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"steps": {"type": "list", "elements": "dict"}, "round": {"type": "int"}}

    def act_on(self, state: RunState, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        waits = [*state.waits.all().values()]
        if options["steps"] is None:
            rollout = state.rollouts[_KEY]
        else:
            teams = {name: state.team(cluster) for name, cluster in state.clusters.all().items()}
            rollout = Rollout([Listed(**step) for step in options["steps"]], teams, {})
            waits += state.reading_times()
        known, aside = state.failures.all(), set(rollout.set_aside)
        rollout.settle(set(variables["ansible_play_hosts"]), known, waits)
        state.waits.clear()
        _progress.show(
            f"==> {name} is slow or has lost a host, so the other sites go first" for name in rollout.set_aside - aside
        )
        if options["round"] is None:
            result = _begin_pass(state, rollout, variables["inventory_hostname"])
        else:
            result = _begin_round(state, rollout, options["round"])
        for host in rollout.failures.keys() - known.keys():
            state.failures[host] = rollout.failures[host]
        state.rollouts[_KEY] = rollout
        return result


def _begin_pass(state: RunState, rollout: Rollout, first_host: str) -> dict[str, Any]:
    rounds = dict(rollout.begin_pass(lambda cluster: state.steps.get(cluster) or []))
    if rollout.rounds:
        # Ansible runs included files in the order in which it first hears of them, so the first host names them all.
        rounds[first_host] = list(range(len(rollout.rounds)))
    return {"rounds": rounds, "failures": {host: failure.view() for host, failure in rollout.failures.items()}}


def _begin_round(state: RunState, rollout: Rollout, number: int) -> dict[str, Any]:
    def is_noted(host: str, name: str) -> bool:
        return bool((state.host_notes.get(host) or {}).get(name) or state.notes(state.places[host].cluster).get(name))

    admitted = rollout.begin_round(number, is_noted)
    if not admitted:
        return {"name": "Nothing is due", "role": None, "file": None, "hosts": {}, "details": {}}
    step, _ = next(iter(admitted.values()))
    hosts = {host: cluster for cluster, (_, some) in admitted.items() for host in some}
    details = {cluster: dict(each.details) for cluster, (each, _) in admitted.items()}
    name = next(each.name for each in rollout.listed if each.tasks == step.tasks)
    who = _progress.named([*admitted], "clusters") if step.leader else _progress.named([*hosts], "hosts")
    about = [node for each, _ in admitted.values() for node in each.about]
    _progress.show([f"==> {name}: {_progress.named(about, 'nodes') or who}"])
    role, _, file = step.tasks.partition("/")
    return {"name": name, "role": f"accelfleet.core.{role}", "file": f"{file}.yml", "hosts": hosts, "details": details}
