from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from ...module_utils._base import run_directory
from ...plugin_utils._action import ControllerAction


class ActionModule(ControllerAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"wipe": {"type": "path"}}

    def act(self, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        if options["wipe"]:
            run_directory.wipe(Path(options["wipe"]))
            return {}
        # An action runs in a worker, whose parent is ansible-playbook.
        playbook = os.getppid()
        return {"path": str(run_directory.create(owner_pid=playbook)), "playbook": playbook}
