from __future__ import annotations

DOCUMENTATION = r"""
name: ssh_command
short_description: The ssh command by which Ansible reaches a host (internal)
description:
  - Reads the settings that the C(ssh) connection reads, from variables, the command line and the configuration.
  - It may change in any release.
options:
  _input:
    description: The host's entry in C(hostvars).
    type: dict
    required: true
  only_common_args:
    description: Return just the text of C(ssh_common_args).
    type: bool
    default: false
  checks_host_keys:
    description: Leave the check of host keys on, even where Ansible's settings turn it off.
    type: bool
    default: false
"""

RETURN = r"""
_value:
  description: The command's words, or none for a host with a local connection.
  type: raw
"""

import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible.plugins.loader import connection_loader


def ssh_command(
    variables: Mapping[str, Any], only_common_args: bool = False, checks_host_keys: bool = False
) -> list[str] | str:
    if str(variables.get("ansible_connection") or context.CLIARGS.get("connection")).endswith("local"):
        return "" if only_common_args else []
    # Loading the plugin registers its options.
    connection_loader.get("ssh", class_only=True)

    def setting(name: str) -> str:
        value, origin = constants.config.get_config_value_and_origin(
            name, plugin_type="connection", plugin_name="ssh", variables=variables
        )
        # The default ssh_args are about sharing connections, which a tunnel must not do.
        return "" if value is None or (name, origin) == ("ssh_args", "default") else str(value)

    if only_common_args:
        return setting("ssh_common_args")
    # As an option, like Ansible: -i does not read a doubled % as one.
    key = setting("private_key_file") and f'IdentityFile="{Path(setting("private_key_file")).expanduser()}"'
    flags = {"-p": setting("port"), "-l": setting("remote_user"), "-o": key}
    unchecked = setting("host_key_checking") == "False" and not checks_host_keys
    return [
        setting("ssh_executable"),
        *shlex.split(setting("ssh_args")),
        *(["-o", "StrictHostKeyChecking=no"] if unchecked else []),
        *(word for flag, value in flags.items() if value for word in (flag, value)),
        *shlex.split(setting("ssh_common_args")),
        *shlex.split(setting("ssh_extra_args")),
        "--",
        setting("host"),
    ]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"ssh_command": ssh_command}
