"""K3s's own ways to be configured (command line, files, environment), read into the keys of its config file."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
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
_NAMED_AFTER_A_VARIABLE = """
    agent-token agent-token-file apiserver-bind-address apiserver-port cluster-init cluster-reset data-dir
    datastore-cafile datastore-certfile datastore-endpoint datastore-keyfile debug lb-server-port node-name resolv-conf
    selinux supervisor-port system-default-registry token token-file vpn-auth vpn-auth-file
"""
# The only K3S_ variables that K3s binds to a flag. The install script saves any.
VARIABLES = {
    **{f"K3S_{key.upper().replace('-', '_')}": key for key in _NAMED_AFTER_A_VARIABLE.split()},
    **{f"K3S_KUBECONFIG_{part.upper()}": f"write-kubeconfig-{part}" for part in ("mode", "group", "name")},
    "K3S_KUBECONFIG_OUTPUT": "write-kubeconfig",
    "K3S_CONFIG_FILE": "config",
    "K3S_URL": "server",
}
_PLAIN_WORDS = {
    **dict.fromkeys(("y", "yes", "on", "true"), "true"),
    **dict.fromkeys(("n", "no", "off", "false"), "false"),
    **dict.fromkeys(("null", "~"), ""),
}
_MOST_CHARACTERS = 1 << 20


class _AsK3sReads(yaml.BaseLoader):
    """K3s reads YAML 1.1 and prints each value into a flag, so a bare 0644 becomes 420."""

    def construct_scalar(self, node: Any) -> str:
        text: str = node.value.strip()
        if node.style is None and text in (text.lower(), text.upper(), text.title()):
            if re.fullmatch(r"0[0-7]+|0x[0-9a-fA-F]+", text):
                return str(int(text, 16 if "x" in text else 8))
            return _PLAIN_WORDS.get(text.lower(), text)
        return text


def from_command(source: str, text: str) -> dict[str, Any]:
    """Flags as a shell would split them. No message quotes the text, which may hold a token."""
    try:
        words = shlex.split(text.replace("\r\n", "\n").replace("\\\n", " "))
    except ValueError:
        raise InvalidInput(f"{source} has a quote that is never closed") from None
    return from_words(source, words[1:] if words[:1] in (["server"], ["agent"]) else words)


def from_words(source: str, given: Sequence[str]) -> dict[str, Any]:
    words = list(given)
    config: dict[str, Any] = {}
    while words:
        flag = re.fullmatch(r"--?([a-z][\w-]*)(?:=(.*))?", words.pop(0), re.DOTALL)
        if not flag:
            raise InvalidInput(f"{source} has a word that is no flag, after {next(reversed(config), 'its start')}")
        key, value = _SHORT.get(flag[1], flag[1]), flag[2]
        if value is None:
            is_unknown = key not in config_keys.KNOWN
            stands_alone = key in config_keys.BOOLEANS or not words or (is_unknown and words[0].startswith("--"))
            value = "true" if stands_alone else words.pop(0)
        config = merged(config, {key: value}, lists_append=True)
    return config


def from_yaml(source: str, text: str) -> dict[str, Any]:
    """Every value stays a string, as K3s makes it one."""
    if len(text) > _MOST_CHARACTERS:
        raise InvalidInput(f"{source} is larger than 1 MiB")
    try:
        document: Any = next(filter(None, yaml.load_all(text, _AsK3sReads)), {})
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InvalidInput(f"{source} is not YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    except RecursionError:
        raise InvalidInput(f"{source} is nested too deeply") from None
    if not isinstance(document, dict):
        raise InvalidInput(f"{source} does not hold keys and values")
    return {_SHORT.get(key) or key: value for key, value in document.items()}


def unbound(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that look like a setting and are none, each with that setting."""
    keys = {name: name[4:].lower().replace("_", "-") for name in sorted(environment.keys() - VARIABLES.keys())}
    return {name: key for name, key in keys.items() if key in config_keys.KNOWN}


def merged(earlier: Mapping[str, Any], later: Mapping[str, Any], lists_append: bool = False) -> dict[str, Any]:
    """A later file replaces a list, unless its key ends in `+`. The command line always adds to one."""
    config = dict(earlier)
    for written, value in later.items():
        key = written.removesuffix("+")
        if key in config_keys.LISTS:
            appends = lists_append or written != key
            value = [*(config.get(key, []) if appends else []), *(value if isinstance(value, list) else [value])]
            value = [member for member in value if member != ""]
        config[key] = value
    return config


def effective(
    environment: Mapping[str, str], files: Iterable[Sequence[str]], flags: Mapping[str, Any]
) -> dict[str, Any]:
    """What K3s runs with. Each of `files` is a source and its text."""
    config: dict[str, Any] = {}
    for source, text in files:
        config = merged(config, from_yaml(source, text))
    bound = {VARIABLES[name]: value for name, value in environment.items() if name in VARIABLES and value}
    return merged(bound, merged(config, flags, lists_append=True))
