from __future__ import annotations

from typing import Any, ClassVar

from ansible.plugins.action import ActionBase

from ...plugin_utils._timed import Timed


class _HandOver(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> Any:
        # A copy, since a retry runs this task again.
        task = self._task.copy()
        task.action, task.args = self._task.args["module"], dict(self._task.args["options"])
        actions = self._shared_loader_obj.action_loader
        handler = actions.get(
            task.action if actions.has_plugin(task.action) else "ansible.legacy.normal",
            task=task,
            connection=self._connection,
            play_context=self._play_context,
            loader=self._loader,
            templar=self._templar,
            shared_loader_obj=self._shared_loader_obj,
        )
        return handler.run(task_vars=task_vars)


class ActionModule(Timed, _HandOver):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "module": {"type": "str", "required": True},
        "options": {"type": "dict", "required": True},
    }
