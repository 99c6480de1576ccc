from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants

from ..module_utils._leases.pools.requests import request_in_run
from .internal import launch


class ActionModule(launch.ActionModule):
    """Runs the module as usual. Only the controller knows which run a task belongs to."""

    def run(self, tmp: None = None, task_vars: Mapping[str, Any] | None = None) -> Any:
        # Ansible makes this folder for each run, and removes it at the end.
        request = request_in_run(Path(constants.DEFAULT_LOCAL_TMP), self._task.args)
        if request is not None:
            self._task.args = {**self._task.args, "request": request}
        return super().run(tmp, task_vars)
