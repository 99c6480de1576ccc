from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from ...module_utils._roles.site import survey
from ...module_utils._roles.site.state import RunState
from ...plugin_utils._action import RunAction


class ActionModule(RunAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "avoid": {"type": "list", "elements": "str", "default": []},
        "keep_unread": {"type": "bool", "default": False},
    }

    def act_on(self, state: RunState, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        for name, listed in state.clusters.all().items():
            # A condition of the user's may have kept a host from the role.
            cluster = replace(listed, playing=[host for host in listed.playing if host in state.readings])
            if not cluster.playing:
                del state.clusters[name]
                continue
            state.clusters[name] = cluster
            state.leads[name] = survey.choose_server(state, cluster, options["avoid"])
            for host in cluster.playing:
                failure = survey.why_unread(state, host)
                if failure and options["keep_unread"]:
                    state.note_host(host, {"unread": failure.view()})
                elif failure:
                    state.fail(host, failure)
        return {"failures": state.failure_views()}
