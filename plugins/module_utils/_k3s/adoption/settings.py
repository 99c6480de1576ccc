"""What a K3s that another installer set up runs with, as settings and a unit that the role can carry on."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.findings import Finding
from ..._node.k3s import layout, unit_files
from ..._node.k3s.originals import Originals
from .. import config_keys
from ..config import Config, read_user_config
from ..labels import SERVICE_LB
from . import arguments

# The device keeps its tokens in K3s's data folder, and the role takes them from there.
_TOKENS = ("token", "token-file", "agent-token", "agent-token-file")
_DEFAULT_PATHS = {"config": layout.CONFIG, "write-kubeconfig": layout.KUBECONFIG, "private-registry": layout.REGISTRIES}
# For these an empty value is the same as none. For others it takes the place of K3s's default.
_EMPTY_IS_UNSET = {*config_keys.RESERVED, *config_keys.SECRETS, *config_keys.BOOLEANS, "data-dir", "advertise-address"}
_RESTART = "restart K3s and run again."


@dataclass(frozen=True)
class Adopted:
    """`findings` are for every run, and `remarks` for the one that adopts."""

    findings: list[Finding]
    remarks: list[Finding] = field(default_factory=list)
    node_name: str = ""
    server: str | None = None
    # They lie beneath k3s_config.
    settings: Config = field(default_factory=dict, repr=False)
    # The same as they would be without config.yaml's drop-ins.
    installers: Config = field(default_factory=dict, repr=False)
    # Its tokens as a diff may show them.
    tokens: Config = field(default_factory=dict)
    # Keys after which a K3S_ variable is named that K3s does not read.
    unbound: frozenset[str] = frozenset()
    # None where an earlier release has put ours in its place.
    unit: str | None = field(default=None, repr=False)
    # The role set it up, and then another installer wrote over that.
    was_ours: bool = False

    def beneath(self, config: Config, named: Collection[str]) -> dict[str, Any]:
        """A key that the user names, with a value or with null, is no longer the other installer's."""
        return {key: value for key, value in self.settings.items() if key not in named} | dict(config)

    def for_diff(self, given: Config) -> dict[str, Any]:
        shown = {**self.settings, **self.tokens, "node-name": self.node_name}
        for key in config_keys.SECRETS & shown.keys():
            shown[key] = "(secret)" if given.get(key) == shown[key] else "(earlier secret)"
        return shown | ({"server": self.server} if self.server else {})


def read(found: Originals, role: str) -> Adopted:
    try:
        flags = _flags(found, role)
        ran_with = arguments.effective(found["environment"], found["configs"], flags)
        installers = arguments.effective(found["environment"], found["configs"][:1], flags)
    except InvalidInput as error:
        return Adopted([_obstacle(str(error), f"Mend that, {_RESTART}")], unit="")
    settings, findings = _settings(ran_with, role)
    findings += _overridden_variables(found, ran_with)
    unbound = arguments.unbound(found["environment"])
    return Adopted(
        findings,
        _remarks(found, role, ran_with, [*unbound]),
        str(ran_with.get("node-name") or found["hostname"]).lower(),
        ran_with.get("server") or None,
        settings,
        _settings(installers, role)[0],
        {key: ran_with[key] if key.endswith("-file") else "(secret)" for key in _TOKENS if ran_with.get(key)},
        frozenset(unbound.values()),
        _unit(found, role) if found["unit_is_kept"] else None,
        any(path == layout.REGISTRATION_CONFIG and SERVICE_LB in text for path, text in found["configs"]),
    )


def check_variables(found: Originals, role: str, dropped: Collection[str], sets_proxy: bool) -> list[Finding]:
    """Whether the environment, which stays the owner's, lets k3s_config's nulls and k3s_proxy do just what they say."""
    findings = [
        Finding("adoption", f"k3s_config drops {key}, but its unit sets {name}", "Take it out there.", code="conflict")
        for name in found["names_now"]
        if (key := arguments.VARIABLES.get(name)) in dropped
    ]
    moved = arguments.VARIABLES.keys() & found["environment"].keys()
    lost = [
        it for it in found["names_in_file_now"] if it not in moved and not re.fullmatch("(?i)(https?|no)_proxy", it)
    ]
    if sets_proxy and lost:
        problem = f"k3s_proxy would replace {layout.environment_path(role)}, which also sets {', '.join(lost)}"
        remedy = "Move those to a file that a drop-in of the unit names as EnvironmentFile, or leave k3s_proxy unset."
        findings.append(Finding("adoption", problem, remedy, code="conflict"))
    return findings


def _flags(found: Originals, role: str) -> dict[str, Any]:
    source = f"ExecStart in {found['unit_path']}"
    if found["faults"]:
        raise InvalidInput(found["faults"][0])
    if found["names_in_file_now"] and not _reads_usual_file(found, role):
        raise InvalidInput(f"its unit does not read {layout.environment_path(role)}, which ours would")
    commands = unit_files.values(found["unit"], "ExecStart")
    try:
        words = [
            unit_files.expanded(word, layout.UNITS[role]) for command in commands for word in unit_files.words(command)
        ]
    except ValueError as error:
        raise InvalidInput(f"{source} has {error}") from None
    if words[:2] != [layout.BINARY, role]:
        raise InvalidInput(f"{source} does not run {layout.BINARY} {role}")
    if any(re.search(r"^\$\w|\$\{", word.replace("$$", "_")) for word in words):
        raise InvalidInput(f"{source} uses a variable, whose flags belong in config.yaml")
    return arguments.from_words(source, [word.replace("$$", "$") for word in words[2:]])


def _is_left_out(key: str, value: Any) -> bool:
    return _DEFAULT_PATHS.get(key) == value or (value == "" and key in _EMPTY_IS_UNSET)


def _settings(ran_with: Config, role: str) -> tuple[dict[str, Any], list[Finding]]:
    ours = (*_TOKENS, "node-name", "server")
    kept = {key: value for key, value in ran_with.items() if key not in ours and not _is_left_out(key, value)}
    findings = [
        _obstacle(f"it runs with {key}", f"{config_keys.RESERVED[key]} Take it out, {_RESTART}")
        for key in sorted(kept.keys() & config_keys.RESERVED.keys())
        if kept[key] != "false"
    ]
    # A key that this collection does not know is good enough for the K3s that runs with it.
    settings, faults = read_user_config({k: v for k, v in kept.items() if k not in config_keys.RESERVED}, role, kept)
    return settings, findings + [_obstacle(it.problem.replace("k3s_config", "its config"), it.remedy) for it in faults]


def _overridden_variables(found: Originals, ran_with: Config) -> list[Finding]:
    """A variable counts again once the setting that overrode it is not written."""
    return [
        _obstacle(f"its unit sets {name}, and its {key} overrides that", f"Take the variable out, {_RESTART}")
        for name, value in found["environment"].items()
        if (key := arguments.VARIABLES.get(name, "")) in ran_with and key not in _TOKENS
        if value not in ("", ran_with[key]) and _is_left_out(key, ran_with[key])
    ]


def _remarks(found: Originals, role: str, ran_with: Config, unbound: list[str]) -> list[Finding]:
    remarks = {}
    if role == "server" and not (ran_with.get("agent-token") or ran_with.get("agent-token-file")):
        problem = "this cluster has no agent token, so agents hold the servers' password"
        remarks[problem] = "It stays so: K3s cannot change it safely."
    if unbound:
        problem = f"its unit sets {', '.join(unbound)}, which K3s does not read"
        remarks[problem] = "That stays without effect. To have such a setting, put it in k3s_config."
    if unit_files.values(found["unit"], "KillMode")[-1:] not in (["process"], ["none"]):
        remarks["its unit lacks KillMode=process"] = (
            "Unless a drop-in sets that, each restart of K3s restarts its pods."
        )
    return [Finding("adoption", problem, remedy, blocking=False) for problem, remedy in remarks.items()]


def _reads_usual_file(found: Originals, role: str) -> bool:
    names = (value.lstrip("-") for value in unit_files.values(found["unit"], "EnvironmentFile"))
    return layout.environment_path(role) in (unit_files.expanded(name, layout.UNITS[role]) for name in names)


def _unit(found: Originals, role: str) -> str:
    """The owner's own, less the flags, and with what the role cannot do without."""
    ours = [it for it in unit_files.parse(layout.render_unit(role)) if _is_for_the_start(it)]
    lines = [line for line in found["unit"] if not _is_for_the_start(line)]
    if not _reads_usual_file(found, role):
        lines.append(["Service", "EnvironmentFile", f"-{layout.environment_path(role)}"])
    if not any(section == "Install" for section, _, _ in lines):
        lines.append(["Install", "WantedBy", "multi-user.target"])
    return layout.HEADER + unit_files.render([*lines, *ours])


def _is_for_the_start(line: unit_files.Line) -> bool:
    return line[1] == "ExecStart" or layout.START_RECORD in line[2]


def _obstacle(problem: str, remedy: str) -> Finding:
    return Finding("adoption", f"this K3s cannot be adopted: {problem}", remedy, code="conflict")
