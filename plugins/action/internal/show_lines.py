from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from ansible import constants

from ...plugin_utils._action import ControllerAction

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class ActionModule(ControllerAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"lines": {"type": "list", "elements": "str", "required": True}}

    def act(self, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        if constants.DEFAULT_STDOUT_CALLBACK.rpartition(".")[2] not in ("default", "progress"):
            # Another callback may be writing JSON, which loose text would break.
            return {"msg": options["lines"], "_ansible_verbose_always": True}
        # Some lines quote a device's journal, which must not steer the terminal.
        self._display.display("\n".join(_CONTROL_CHARACTERS.sub(" ", line) for line in options["lines"]))
        return {}
