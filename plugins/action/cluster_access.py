"""Hides a result that holds a token. Only the controller can do that and still let `register` have it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .internal import launch


class ActionModule(launch.ActionModule):
    # async_status would show the result.
    _supports_async = False

    def run(self, tmp: None = None, task_vars: Mapping[str, Any] | None = None) -> dict[str, Any]:
        # At -vvv, ssh prints whatever a module answers.
        asked, self._play_context.no_log = self._play_context.no_log, True
        try:
            result: dict[str, Any] = super().run(tmp, task_vars)
        finally:
            self._play_context.no_log = asked
        if result.get("token"):
            self._task.no_log = result["_ansible_no_log"] = True
        return result
