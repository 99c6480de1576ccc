from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ...module_utils._base.findings import Finding
from ...plugin_utils._action import ControllerAction


class ActionModule(ControllerAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"findings": {"type": "list", "elements": "dict", "required": True}}

    def act(self, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        findings = [Finding(**finding) for finding in options["findings"]]
        for finding in findings:
            if not finding.blocking:
                self._display.warning(f"{variables['inventory_hostname']}: {finding}")
        blocking = [finding for finding in findings if finding.blocking]
        if not blocking:
            return {}
        return {"failed": True, "msg": "\n".join(map(str, blocking)), "code": blocking[0].code}
