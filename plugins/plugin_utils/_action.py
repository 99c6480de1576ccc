"""The base of our actions, which need the controller's own state and so cannot be modules. None takes a secret."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ansible.plugins.action import ActionBase

from ..module_utils._base.errors import FleetError
from ..module_utils._base.findings import Finding
from ..module_utils._roles.site import failures
from ..module_utils._roles.site.state import RunState
from ._preload import preload_plugins
from ._variables import plain

# ansible-playbook imports an action before it forks for it.
preload_plugins()


class ControllerAction(ActionBase):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {}
    _requires_connection = False

    def act(self, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def judge(self, host: str, findings: Sequence[Finding]) -> failures.Failure | None:
        """Warns of the findings that do not block. The others make the failure."""
        for finding in findings:
            if not finding.blocking:
                self._display.warning(f"{host}: {finding}")
        return failures.of_findings(findings)

    def run(self, tmp: None = None, task_vars: Mapping[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _, options = self.validate_argument_spec(self.ARGUMENT_SPEC)
        try:
            return {"changed": False, **self.act(options, task_vars or {})}
        except FleetError as error:
            return {"changed": False, "failed": True, "msg": str(error), "code": error.code, **error.details}


class RunAction(ControllerAction):
    """One that works on the state of the run that the role site has opened."""

    def act_on(self, state: RunState, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def act(self, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        return self.act_on(RunState(variables["site_run"]["path"]), plain(options), variables)

    def report(self, state: RunState, host: str, findings: Sequence[Finding]) -> None:
        if failure := self.judge(host, findings):
            state.fail(host, failure)
