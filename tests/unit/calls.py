"""Holds a task's call of one of our modules against that module, without running either."""

import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from tests.fleet import load

OURS = "accelfleet.core."
OF_ANY_RESULT = ("changed", "failed", "skipped", "unreachable", "msg", "code", "warnings", "attempts")


def option_problems(spec, given):
    """A template's value is not known, so only its name is checked."""
    templated = {name for name, value in given.items() if "{{" in str(value)}
    aliases = {alias for option in spec.values() for alias in option.get("aliases", ())}
    if unknown := given.keys() - spec.keys() - aliases:
        return [f"there is no option {name}" for name in sorted(unknown)]
    spec = {name: {**option, "required": False} if name in templated else option for name, option in spec.items()}
    literal = {name: value for name, value in given.items() if name not in templated}
    return list(ArgumentSpecValidator(spec).validate(literal).error_messages)


def returned(module):
    """What `register` gets from the module, as its RETURN describes it."""
    return {name: {} for name in OF_ANY_RESULT} | (yaml.safe_load(getattr(load(module), "RETURN", "")) or {})
