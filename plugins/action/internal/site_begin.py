from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from ...module_utils._roles.site import logins, survey
from ...module_utils._roles.site.failures import MEND_THE_JUMP
from ...module_utils._roles.site.state import Cluster, Place, RunState
from ...plugin_utils import _progress
from ...plugin_utils._action import RunAction
from ...plugin_utils._variables import HostVariables, before_facts


class ActionModule(RunAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "clusters": {"type": "dict", "required": True},
        "hosts": {"type": "list", "elements": "str", "required": True},
    }

    def act_on(self, state: RunState, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        state.begin()
        involved, outside = set(options["hosts"]), []
        self._differences: dict[tuple[str, str], str | None] = {}
        for name, found in options["clusters"].items():
            playing = [host for host in dict.fromkeys(found["hosts"]) if host in involved]
            if not playing:
                continue
            servers, peers = found["servers"], tuple(found["peers"])
            cluster = Cluster(name, servers, found["server_addresses"], found["hosts"], peers, playing)
            state.clusters[name] = cluster
            outside += [server for server in cluster.servers if server not in involved]
            ssh_port = int(HostVariables(self, servers[0]).get("ansible_port") or 22)
            for host in {*playing, *cluster.servers}:
                place = survey.place(host, cluster, partial(_variable, HostVariables(self, host)), ssh_port)
                state.places[host] = replace(place, jump_difference=self._jump_difference(place))
        _progress.show([f"==> Reading {_progress.named(options['hosts'], 'hosts')}"])
        return {"outside": outside}

    def _jump_difference(self, place: Place) -> str | None:
        """The jump is fixed when the inventory is read, before the gateway's host_vars are. Its workers share it."""
        if not place.gateway:
            return None
        key = (place.gateway, place.ssh_arguments.partition("ProxyCommand")[2])
        if key not in self._differences:
            found = logins.jump_difference(place.ssh_arguments, HostVariables(self, place.gateway).get)
            self._differences[key] = found
            if found:
                self._display.warning(f"{place.gateway}: the jump to its workers uses {found}. {MEND_THE_JUMP}")
        return self._differences[key]


def _variable(given: HostVariables, name: str) -> Any:
    return before_facts(given.get, name) if name == "k3s_node_name" else given.get(name)
