"""The public interface as one line for each promise. `make interface` adds new promises, and never drops one."""

import ast
import sys
from collections.abc import Iterator
from typing import Any

from ansible_collections.accelfleet.core.plugins.module_utils._capacity import node_lists
from ansible_collections.accelfleet.core.plugins.module_utils._input.locations import Findings
from ansible_collections.accelfleet.core.plugins.module_utils._manifests.devices_source import load_members
from ansible_collections.accelfleet.core.plugins.module_utils._providers.devices import hosts

from tools.manual import source

SNAPSHOT = source.ROOT / "tests/unit/interface.txt"
_REQUIRED, _CHOICE = " required", " choice "


def current() -> set[str]:
    lines = {f"playbook {name}" for name in source.playbooks()}
    for name, path in source.playbooks().items():
        lines.update(f"playbook {name} option {variable}" for variable in source.playbook_variables(path))
    for name, role in source.roles().items():
        lines.update([f"role {name}", *option_lines(f"role {name}", role.get("options"))])
    for (kind, name), plugin in source.plugins().items():
        owner = f"{kind} {name}"
        lines.update([owner, *option_lines(owner, plugin["doc"].get("options"))])
        lines.update(_return_lines(owner, plugin.get("return")))
        if kind == "module" and name in source.fleet_group():
            lines.add(f"{owner} in the action group fleet")
    return {*lines, *(f"result {name}" for name in source.published()), *_group_lines(), *_code_lines()}


def option_lines(owner: str, options: dict[str, Any] | None) -> Iterator[str]:
    for name, option in (options or {}).items():
        line = f"{owner} option {name}"
        yield line
        if option.get("required"):
            yield line + _REQUIRED
        yield from (f"{line} alias {alias}" for alias in option.get("aliases", ()))
        yield from (f"{line}{_CHOICE}{choice}" for choice in option.get("choices", ()))
        yield from option_lines(line, option.get("suboptions") or option.get("options"))


def _return_lines(owner: str, values: dict[str, Any] | None) -> Iterator[str]:
    for name, value in (values or {}).items():
        yield f"{owner} returns {name}"
        yield from _return_lines(f"{owner} returns {name}", value.get("contains"))


def _group_lines() -> Iterator[str]:
    """Groups that are named after data are recorded as they come out for one example."""
    members = load_members(source.ROOT / "inventories/edge/harbour.devices.yml", ["harbour"], Findings())
    for group in [*hosts.FIXED_GROUPS, *(group for member in members for group in hosts.host_groups(member))]:
        yield f"inventory devices group {group}"
    node = {"cluster": "prod-1", "gpu_model": "NVIDIA-L4", **dict.fromkeys(node_lists.FIXED_GROUPS.values(), True)}
    for group in [*node_lists.FIXED_GROUPS, *node_lists.node_groups(node)]:
        yield f"inventory cluster_nodes group {group}"


def _code_lines() -> Iterator[str]:
    """An error class names its code in its body, wherever it is defined."""
    for path in source.ROOT.glob("plugins/module_utils/**/*.py"):
        if '\n    code = "' not in (text := path.read_text()):
            continue
        for statement in (
            each for node in ast.parse(text).body if isinstance(node, ast.ClassDef) for each in node.body
        ):
            match statement:
                case ast.Assign(targets=[ast.Name(id="code")], value=ast.Constant(value=code)):
                    yield f"error {code}"


def recorded() -> set[str]:
    return set(SNAPSHOT.read_text().splitlines())


def breaks(before: set[str], after: set[str]) -> list[str]:
    """What would stop a playbook that worked with `before`."""
    restricted_before, restricted_after = (
        {line.partition(_CHOICE)[0] for line in lines if _CHOICE in line} for lines in (before, after)
    )
    opened = restricted_before - restricted_after
    gone = {line for line in before - after if not line.endswith(_REQUIRED) and not _is_choice_of(line, opened)}
    required = {
        line for line in after - before if line.endswith(_REQUIRED) and line.rpartition(" option ")[0] in before
    }
    return [
        *(f"gone: {line}" for line in sorted(gone)),
        *(f"now required: {line.removesuffix(_REQUIRED)}" for line in sorted(required)),
        *(f"now limited to choices: {line}" for line in sorted((restricted_after - restricted_before) & before)),
    ]


def _is_choice_of(line: str, options: set[str]) -> bool:
    return _CHOICE in line and line.partition(_CHOICE)[0] in options


def renew() -> None:
    lines = current()
    if broken := breaks(recorded(), lines):
        sys.exit("\n".join([f"{SNAPSHOT.name} is unchanged, since users rely on these. Put them back:", *broken]))
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    renew()
