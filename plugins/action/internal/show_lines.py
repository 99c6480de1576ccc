from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ...plugin_utils import _progress
from ...plugin_utils._action import ControllerAction


class ActionModule(ControllerAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"lines": {"type": "list", "elements": "str", "required": True}}

    def act(self, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        _progress.show(options["lines"])
        return {} if _progress.is_watched() else {"msg": options["lines"], "_ansible_verbose_always": True}
