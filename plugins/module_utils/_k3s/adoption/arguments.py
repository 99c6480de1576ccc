"""K3s's own ways to be configured (command line, files, environment), read into the keys of its config file."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from ..._base.errors import InvalidInput
from .. import config_keys

_SHORT = {
    "c": "config",
    "d": "data-dir",
    "i": "node-ip",
    "l": "log",
    "o": "write-kubeconfig",
    "s": "server",
    "t": "token",
}
_FROM_ENVIRONMENT = {
    "K3S_URL": "server",
    "K3S_CONFIG_FILE": "config",
    "K3S_KUBECONFIG_MODE": "write-kubeconfig-mode",
    "K3S_KUBECONFIG_GROUP": "write-kubeconfig-group",
    "K3S_KUBECONFIG_OUTPUT": "write-kubeconfig",
}
_MOST_CHARACTERS = 1 << 20


def from_command(source: str, text: str) -> dict[str, Any]:
    """No message quotes the text, which may hold a token."""
    try:
        words = shlex.split(text.replace("\r\n", "\n").replace("\\\n", " "))
    except ValueError:
        raise InvalidInput(f"{source} has a quote that is never closed") from None
    words = words[1:] if words[:1] in (["server"], ["agent"]) else words
    config: dict[str, Any] = {}
    while words:
        flag = re.fullmatch(r"--?([a-z][\w-]*)(?:=(.*))?", words.pop(0), re.DOTALL)
        if not flag:
            raise InvalidInput(f"{source} has a word that is no flag, after {next(reversed(config), 'its start')}")
        key, value = _SHORT.get(flag[1], flag[1]), flag[2]
        if value is None:
            stands_alone = key in config_keys.BOOLEANS or not words or words[0].startswith("--")
            value = "true" if stands_alone else words.pop(0)
        config = merged(config, {key: value}, lists_append=True)
    return config


def from_yaml(source: str, text: str) -> dict[str, Any]:
    """Every value stays a string, as K3s makes it one."""
    if len(text) > _MOST_CHARACTERS:
        raise InvalidInput(f"{source} is larger than 1 MiB")
    try:
        document: Any = next(filter(None, yaml.load_all(text, yaml.BaseLoader)), {})
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InvalidInput(f"{source} is not YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    except RecursionError:
        raise InvalidInput(f"{source} is nested too deeply") from None
    if not isinstance(document, dict):
        raise InvalidInput(f"{source} does not hold keys and values")
    return {key: value for key, value in document.items() if value not in ("", "null", "~")}


def from_environment(text: str) -> dict[str, Any]:
    config = {}
    for name, value in re.findall(r"^(?:export )?(K3S_\w+)=([^\r\n]*)", text, re.MULTILINE):
        key = _FROM_ENVIRONMENT.get(name, name[4:].lower().replace("_", "-"))
        if key in config_keys.KNOWN and (value := re.sub(r"""^(['"])(.*)\1$""", r"\2", value.strip())):
            config[key] = value
    return config


def merged(earlier: Mapping[str, Any], later: Mapping[str, Any], lists_append: bool = False) -> dict[str, Any]:
    """A later file replaces a list, unless its key ends in `+`. The command line always adds to one."""
    config = dict(earlier)
    for written, value in later.items():
        key = written.removesuffix("+")
        if key in config_keys.LISTS:
            appends = lists_append or written != key
            value = [*(config.get(key, []) if appends else []), *(value if isinstance(value, list) else [value])]
        config[key] = value
    return config


def effective(environment: str, files: Iterable[tuple[str, str]], command: tuple[str, str]) -> dict[str, Any]:
    """What K3s runs with. `files` and `command` are (source, text)."""
    config: dict[str, Any] = {}
    for source, text in files:
        config = merged(config, from_yaml(source, text))
    return merged(from_environment(environment), merged(config, from_command(*command), lists_append=True))
