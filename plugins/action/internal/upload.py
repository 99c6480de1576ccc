from __future__ import annotations

from typing import Any, ClassVar

from ansible.plugins.action import copy

from ...plugin_utils._timed import Timed


class ActionModule(Timed, copy.ActionModule):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "src": {"type": "path", "required": True},
        "dest": {"type": "str", "required": True},
        "mode": {"type": "str", "required": True},
    }

    def run(self, tmp: None = None, task_vars: Any = None) -> Any:
        if self._task.check_mode:
            # The file may not have been downloaded.
            return {"changed": True, "msg": f"{self._task.args['dest']} would be put in place."}
        self._task.args = {**self._task.args, "owner": "root", "group": "root"}
        self._task.diff = False
        return super().run(tmp, task_vars)
