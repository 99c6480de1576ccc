from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ansible.errors import AnsibleError
from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.template import Templar

from ...module_utils._base.errors import InvalidInput
from ...module_utils._roles.autoscale.inventory import VARIABLES, labels_and_taints
from ...plugin_utils._action import ControllerAction


class ActionModule(ControllerAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"hosts": {"type": "dict", "required": True}}

    def act(self, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        hosts = options["hosts"].items()
        return {"hosts": {key: labels_and_taints(self._values(host, variables["hostvars"])) for key, host in hosts}}

    def _values(self, described: Mapping[str, Any], hostvars: Any) -> dict[str, Any]:
        manager, host = self._task.get_variable_manager(), Host(described["name"])
        # The host knows its groups, but they do not know it: the inventory stays as it is.
        groups = manager._inventory.groups
        for name in described["groups"]:
            if not (group := groups.get(name)):
                group = Group(name)
                group.depth = 1
            host.add_group(group)
        host.add_group(groups["all"])
        for name, value in described["variables"].items():
            host.set_variable(name, value)
        own = {**manager.get_vars(host=host, include_hostvars=False), "hostvars": hostvars}
        templar, values = Templar(loader=self._loader, variables=own), {}
        for name in (name for name in VARIABLES if name in own):
            value = own[name]
            if name == "k3s_config" and isinstance(value, Mapping):
                value = {key: value[key] for key in ("node-label", "node-taint") if key in value}
            try:
                values[name] = templar.template(value)
            except AnsibleError:
                # Ansible's message may quote the value, and k3s_config may hold a password.
                problem = f"{name} depends on what is known only of a machine that exists"
                if name == "k3s_node_taints":
                    raise InvalidInput(f"{problem}, so no plan can tell which pods may use one.") from None
                self._display.warning(f"{problem}, so plans leave it out.")
        return values
