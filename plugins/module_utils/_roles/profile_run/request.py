"""What the profile_run role is asked to do, read from its variables without their prefix."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml

from ..._base.errors import InvalidInput
from ..._base.names import is_label_key, is_label_value, shown
from ..._base.quantities import quantity
from ..._input.options import as_texts, read_option
from ..._leases.pools.fields import waiting_time
from ..._leases.profiles.model import Caller
from .environment import VARIABLE_NAME
from .pod_job import PodPlace
from .variables import RESERVED

# Below this a renewal, a retry and a stop no longer fit.
_SHORTEST_TTL = 4
_LARGEST_USER_ID = 2**31 - 1
_POD_NEEDS = ("cluster", "image", "namespace")
_POD_EXTRAS = ("node_selector", "limits", "run_as_user")
_PLAY_KEYS = {"hosts", "import_playbook", "ansible.builtin.import_playbook"}


@dataclass(frozen=True)
class StepRequest:
    profile: str
    caller: Caller
    argv: list[str]  # empty for a task file
    tasks: Path | None
    env: dict[str, str]
    pass_env: tuple[str, ...]
    count: int
    ttl: int
    wait: int
    timeout: int
    release: str
    shared_dir: Path | None
    kubeconfig: Path | None
    cluster: str | None
    place: PodPlace | None

    @property
    def dirty_if_lost(self) -> bool:
        """A job that never gives its lease back has failed."""
        return self.release != "free"


def read_request(options: Mapping[str, Any]) -> StepRequest:
    given = {name: value for name, value in options.items() if value not in (None, "", [], {})}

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
    if tasks := path("tasks"):
        _check_task_file(tasks)
    for name in ("wait", "ttl", "timeout"):
        if name in given:
            given[name] = _read(name, given[name], waiting_time)
    for name, least in {"count": 1, "ttl": _SHORTEST_TTL, "wait": 0, "timeout": 1}.items():
        if given.get(name, least) < least:
            raise InvalidInput(f"profile_run_{name} is {given[name]}. Give {least} or more.")
    caller = {field.name: text(field.name) for field in fields(Caller)} | {"cluster": text("tenant_cluster")}
    image_format = {"IMAGE_FORMAT": given["image_format"]} if "image_format" in given else {}
    return StepRequest(
        profile=given["profile"],
        caller=Caller(**caller),
        argv=_argv(as_texts(given.get("command", []))),
        env=_variables(as_texts(given.get("env", {}))) | image_format,
        pass_env=_passed_names(given.get("pass_env", ())),
        count=given["count"],
        ttl=given["ttl"],
        wait=given["wait"],
        timeout=given["timeout"],
        release=given["release"],
        tasks=path("tasks"),
        shared_dir=path("shared_dir"),
        kubeconfig=path("kubeconfig"),
        cluster=text("cluster"),
        place=_place(given) if "cluster" in given else None,
    )


def _read(name: str, value: object, rule: Callable[[str], Any]) -> Any:
    return read_option({f"profile_run_{name}": value}, f"profile_run_{name}", rule)


def _place(given: Mapping[str, Any]) -> PodPlace:
    selector, limits = as_texts(given.get("node_selector", {})), as_texts(given.get("limits", {}))
    user = given.get("run_as_user")
    for name, value in selector.items():
        if not (is_label_key(name) and isinstance(value, str) and is_label_value(value)):
            raise InvalidInput(f"profile_run_node_selector has {shown(name)}. Give a label's name and one value.")
    for name, amount in limits.items():
        if not is_label_key(name):
            raise InvalidInput(f"profile_run_limits has {shown(name)}. Name a resource, such as nvidia.com/gpu.")
        _read(f"limits[{name}]", amount, quantity)
    if not 0 <= (user or 0) <= _LARGEST_USER_ID:
        raise InvalidInput(f"profile_run_run_as_user is {user}. Give a user id from 0 to {_LARGEST_USER_ID}.")
    return PodPlace(
        namespace=given["namespace"].strip(),
        image=given["image"].strip(),
        node_selector=selector,
        limits={name: amount.strip() for name, amount in limits.items()},
        run_as_user=user,
        # So that a pod that nobody watches ends before its lease does.
        unattended=min(PodPlace.unattended, given["ttl"] // 2),
    )


def _check_task_file(file: Path) -> None:
    """Ansible ends the whole run on such a file, with no `always` that could give the lease back."""
    data = file.read_bytes()
    if data.startswith(b"$ANSIBLE_VAULT"):
        return
    try:
        tasks = yaml.load(data, yaml.BaseLoader) or []  # It builds only texts, whatever the tag, such as !vault.
    except yaml.YAMLError:
        return  # Ansible's own parser takes more, and tells where a fault is.
    if not isinstance(tasks, list) or not all(isinstance(task, dict) for task in tasks):
        raise InvalidInput(f"profile_run_tasks is {file}, which is no list of tasks. Start each task with '- '.")
    if any(_PLAY_KEYS & task.keys() for task in tasks):
        raise InvalidInput(f"profile_run_tasks is {file}, which is a playbook. Give a file with only its tasks.")


def _check_choices(given: Mapping[str, Any]) -> None:
    if "profile" not in given:
        raise InvalidInput("profile_run_profile is not set. Name the cluster profile to run under.")
    if ("command" in given) == ("tasks" in given):
        raise InvalidInput("Set either profile_run_command or profile_run_tasks, and not both.")
    of_pod = [f"profile_run_{name}" for name in (*_POD_NEEDS, *_POD_EXTRAS) if name in given]
    if "tasks" in given and of_pod:
        raise InvalidInput(f"{of_pod[0]} works only with profile_run_command. Leave it out for a task file.")
    if of_pod and not all(given.get(name, "").strip() for name in _POD_NEEDS):
        raise InvalidInput(
            "A pod needs profile_run_cluster, profile_run_image and profile_run_namespace. Set all three or, to run "
            f"the command on the controller, leave out {', '.join(of_pod)}."
        )


def _argv(command: Any) -> list[str]:
    argv = ["/bin/sh", "-c", command.replace("\r\n", "\n")] if isinstance(command, str) else command
    if not isinstance(argv, list) or not all(isinstance(word, str) and "\0" not in word for word in argv):
        raise InvalidInput(
            "profile_run_command must be a text for the shell, or a list of words. Quote one that holds ': '."
        )
    return argv


def _passed_names(items: Iterable[str]) -> tuple[str, ...]:
    names = tuple(name for item in items for name in item.split())
    for name in names:
        if name in RESERVED:
            raise InvalidInput(f"profile_run_pass_env has {name}, which the role sets itself. Take it out.")
        if not VARIABLE_NAME.fullmatch(name):
            # It is not quoted, since NAME=value may hold a secret.
            raise InvalidInput("profile_run_pass_env takes whole names of variables, with no value and no pattern.")
    return names


def _variables(env: Mapping[str, Any]) -> dict[str, str]:
    for name, value in env.items():
        if name in RESERVED:
            raise InvalidInput(f"profile_run_env has {name}, which the role sets itself. Take it out.")
        if not VARIABLE_NAME.fullmatch(name) or not isinstance(value, str | None) or "\0" in (value or ""):
            raise InvalidInput(f"profile_run_env has {shown(name)}. Use letters, digits and '_', and a single value.")
    return {name: value or "" for name, value in env.items()}
