from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ...module_utils._base.findings import Finding
from ...plugin_utils._action import ControllerAction


class ActionModule(ControllerAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"findings": {"type": "list", "elements": "dict", "required": True}}

    def act(self, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        findings = [Finding(**finding) for finding in options["findings"]]
        failure = self.judge(variables["inventory_hostname"], findings)
        return {"failed": True, "msg": failure.msg, "code": failure.code} if failure else {}
