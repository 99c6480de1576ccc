from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, ClassVar

from ...module_utils._base import run_directory
from ...module_utils._base.errors import InvalidInput
from ...module_utils._input.misspellings import misspellings
from ...plugin_utils._action import ControllerAction


class ActionModule(ControllerAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"known": {"type": "list", "elements": "str", "required": True}}

    def act(self, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        if found := misspellings((name for name in variables if name.startswith("profile_run_")), options["known"]):
            raise InvalidInput(" ".join(found))
        # An action runs in a worker, whose parent is ansible-playbook.
        playbook = os.getppid()
        return {"path": str(run_directory.create(owner_pid=playbook)), "playbook": playbook}
