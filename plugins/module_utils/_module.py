"""The one place where our code meets Ansible's module object: errors, check mode, warnings and diff."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, Mapping, Sequence

from ansible.module_utils.basic import AnsibleModule

from ._base.errors import FleetError, InvalidInput, Refused


@dataclass(frozen=True)
class Outcome:
    """What a module did or, in check mode, would do. `diff` holds (title, before, after) as text."""

    values: Mapping[str, Any] = field(default_factory=dict)
    changed: bool = False
    diff: Iterable[tuple[str, str, str]] = ()
    warnings: Sequence[str] = ()
    # Kinds of the store's records whose changes `diff` shows in a way of its own.
    kinds_in_diff: Sequence[str] = ()


class _Module(AnsibleModule):
    def fail_json(self, msg: str, **values: Any) -> None:
        """Ansible's own checks of the options give no code."""
        super().fail_json(msg, **{"code": InvalidInput.code, **values})

    def stop_masking(self, option: str) -> None:
        """Ansible stars out a value wherever its text occurs, so that `a` garbles the result and gives itself away."""
        self.params[option] = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
        hidden = (self.params[name] for name, spec in self.argument_spec.items() if spec.get("no_log"))
        self.no_log_values = {value for value in hidden if value}


def run_module(
    argument_spec: Mapping[str, Any], act: Callable[[dict[str, Any], bool], Outcome], never_shown: str | None = None
) -> None:
    """Call `act(options, check_mode)` and report its outcome, or its failure without a traceback.

    `never_shown` is a no_log option whose values `act` puts in no result or message.
    """
    module = _Module(argument_spec=argument_spec, supports_check_mode=True)
    options = dict(module.params)
    if never_shown and options[never_shown]:
        module.stop_masking(never_shown)
    try:
        outcome = act(options, module.check_mode)
    except FleetError as error:
        failure = dict(error.details, msg=str(error), code=error.code)
    except OSError as error:
        failure = {"msg": f"{error}. Check the path, its permissions and the free disk space.", "code": Refused.code}
    else:
        for warning in outcome.warnings:
            module.warn(warning)
        result = dict(outcome.values, changed=outcome.changed)
        if module._diff:
            result["diff"] = [
                {"before_header": title, "after_header": title, "before": before, "after": after}
                for title, before, after in outcome.diff
            ]
        module.exit_json(**result)
        return
    # Outside the except block, where Ansible would attach the exception's traceback.
    module.fail_json(**failure)
