from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._base.errors import InvalidInput
from ...module_utils._roles.site.failures import Failure
from ...module_utils._roles.site.state import RunState
from ...module_utils._roles.upgrade import steps, survey
from ...module_utils._roles.upgrade.settings import read_settings
from ...plugin_utils._action import RunAction
from ...plugin_utils._variables import HostVariables


class ActionModule(RunAction):
    def act_on(self, state: RunState, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        for name, cluster in state.clusters.all().items():
            for host in {*cluster.playing, *cluster.servers}:
                try:
                    survey.host_settings(state)[host] = read_settings(HostVariables(self, host).get)
                except InvalidInput as error:
                    # A server outside the run has no line in the summary, so the others say it for it.
                    for blamed in [host] if host in cluster.playing else cluster.playing:
                        state.fail(blamed, Failure(f"On {host}, {error}", error.code))
            state.steps[name] = [] if self._task.check_mode else steps.revival(survey.left_down(state, cluster))
        return {}
