"""What the profile_run role is asked to do, read from its variables without their prefix."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from .._base.errors import InvalidInput
from .._base.names import shown
from .._leases.profiles import Caller
from .._steps.variables import RESERVED
from .options import as_texts

_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# Below this a renewal, a retry and a stop no longer fit.
_SHORTEST_TTL = 4
_LONGEST_TTL = 30 * 24 * 3600


@dataclass(frozen=True)
class StepRequest:
    profile: str
    caller: Caller
    argv: list[str]  # empty for a task file
    tasks: Path | None
    env: dict[str, str]
    count: int
    ttl: int
    wait: int
    timeout: int | None
    release: str
    shared_dir: Path | None
    kubeconfig: Path | None
    cluster: str | None
    image: str | None
    namespace: str | None


def read_request(options: Mapping[str, Any]) -> StepRequest:
    given = {name: value for name, value in options.items() if value not in (None, "", [])}

    def text(name: str) -> str | None:
        return str(given.get(name, "")).strip() or None

    def path(name: str) -> Path | None:
        return Path(given["base"], os.path.expanduser(given[name])) if name in given else None  # noqa: PTH111

    _check_choices(given)
    for name in ("tasks", "kubeconfig"):
        if (file := path(name)) and not file.is_file():
            raise InvalidInput(
                f"profile_run_{name} is {file}, which is no file. A relative path starts at the playbook."
            )
    for name, least in {"count": 1, "ttl": _SHORTEST_TTL, "wait": 0, "timeout": 1}.items():
        if given.get(name, least) < least:
            raise InvalidInput(f"profile_run_{name} is {given[name]}. Give {least} or more.")
    if given["ttl"] > _LONGEST_TTL:
        raise InvalidInput(
            f"profile_run_ttl is above {_LONGEST_TTL} s. A job may run for longer than its ttl, so lower it."
        )
    caller = {field.name: text(field.name) for field in fields(Caller)} | {"cluster": text("tenant_cluster")}
    image_format = {"IMAGE_FORMAT": given["image_format"]} if "image_format" in given else {}
    return StepRequest(
        profile=given["profile"],
        caller=Caller(**caller),
        argv=_argv(as_texts(given.get("command", []))),
        env=_variables(as_texts(given.get("env", {}))) | image_format,
        count=given["count"],
        ttl=given["ttl"],
        wait=given["wait"],
        timeout=given.get("timeout"),
        release=given["release"],
        tasks=path("tasks"),
        shared_dir=path("shared_dir"),
        kubeconfig=path("kubeconfig"),
        cluster=text("cluster"),
        image=text("image"),
        namespace=text("namespace"),
    )


def _check_choices(given: Mapping[str, Any]) -> None:
    if "profile" not in given:
        raise InvalidInput("profile_run_profile is not set. Name the cluster profile to run under.")
    if ("command" in given) == ("tasks" in given):
        raise InvalidInput("Set either profile_run_command or profile_run_tasks, and not both.")
    of_pod = [f"profile_run_{name}" for name in ("cluster", "image", "namespace") if name in given]
    if "tasks" in given and (of_command := [*of_pod, *["profile_run_timeout"] * ("timeout" in given)]):
        raise InvalidInput(f"{of_command[0]} works only with profile_run_command. Leave it out for a task file.")
    if 0 < len(of_pod) < 3:
        raise InvalidInput(
            "A pod needs profile_run_cluster, profile_run_image and profile_run_namespace. Set all three or, to run "
            "the command on the controller, none."
        )


def _argv(command: Any) -> list[str]:
    argv = ["/bin/sh", "-c", command.replace("\r\n", "\n")] if isinstance(command, str) else command
    if not isinstance(argv, list) or not all(isinstance(word, str) and "\0" not in word for word in argv):
        raise InvalidInput(
            "profile_run_command must be a text for the shell, or a list of words. Quote one that holds ': '."
        )
    return argv


def _variables(env: Mapping[str, Any]) -> dict[str, str]:
    for name, value in env.items():
        if name in RESERVED:
            raise InvalidInput(f"profile_run_env has {name}, which the role sets itself. Take it out.")
        if not _VARIABLE_NAME.fullmatch(name) or not isinstance(value, str | None) or "\0" in (value or ""):
            raise InvalidInput(f"profile_run_env has {shown(name)}. Use letters, digits and '_', and a single value.")
    return {name: value or "" for name, value in env.items()}
