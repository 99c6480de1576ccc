from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ...module_utils._roles.site import survey
from ...module_utils._roles.site.state import Cluster, RunState
from ...plugin_utils import _progress
from ...plugin_utils._action import RunAction
from ...plugin_utils._variables import HostVariables


class ActionModule(RunAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "clusters": {"type": "dict", "required": True},
        "hosts": {"type": "list", "elements": "str", "required": True},
    }

    def act_on(self, state: RunState, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        state.begin()
        involved, outside = set(options["hosts"]), []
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
                state.places[host] = survey.place(host, cluster, HostVariables(self, host).get, ssh_port)
        _progress.show([f"==> Reading {_progress.named(options['hosts'], 'hosts')}"])
        return {"outside": outside}
