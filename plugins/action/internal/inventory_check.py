from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from ...filter.ssh_command import ssh_command
from ...module_utils._base.awx import under_awx
from ...module_utils._roles.site import targets
from ...plugin_utils import _unused, _waves
from ...plugin_utils._action import ControllerAction
from ...plugin_utils._variables import before_facts

_ROLE_OF_GROUP = {"k3s_servers": "server", "k3s_agents": "agent"}
_DEFAULT_SOURCE = "/etc/ansible/hosts"


class ActionModule(ControllerAction):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        **{name: {"type": "bool", "default": False} for name in ("check_variables", "list_members", "optional")},
        "strict_roles": {"type": "list", "elements": "str", "default": []},
    }

    def act(self, options: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        # No variable says which sources Ansible managed to read.
        inventory = self._task.get_variable_manager()._inventory
        read = inventory._inventory.processed_sources
        sources = _must_be_read(variables["ansible_inventory_sources"])
        # The ini plugin can take a spreadsheet's rows for host names.
        tables = (".csv", ".tsv")
        unread = {each: Path(each).exists() for each in sources if each not in read or each.lower().endswith(tables)}
        targets.check_sources(inventory.groups["all"].vars.get("accelfleet_inventory_faults", {}), unread)

        members = list(_members(variables))
        if options["optional"] and not members:
            return self._check_variables(["localhost"], variables, options["strict_roles"])
        targeted = set(variables["ansible_play_hosts_all"])
        clusters = targets.clusters_to_work_on(members, targeted)
        if options["list_members"]:
            return {"members": [vars(member) for member in members]}
        if options["check_variables"]:
            playing = [member.host for member in members if member.host in targeted]
            return self._check_variables(playing, variables, options["strict_roles"])
        servers = [server for cluster in clusters.values() for server in cluster["servers"]]
        logins = {host: variables["hostvars"][host] for host in [*variables["ansible_play_hosts"], *servers]}
        relays: dict[str, list[str]] = {}
        for gateway in dict.fromkeys(each.gateway or each.host for each in members if each.host in logins):
            if link := (variables["hostvars"].raw_get(gateway) or {}).get("accelfleet_relay"):
                relays.setdefault(str(link["host"]), []).append(gateway)
        logins |= {relay: variables["hostvars"][relay] for relay in relays}
        return {
            "clusters": clusters,
            "relays": relays,
            "names": sorted({member.cluster for member in members}),
            "outside": [server for server in servers if server not in targeted],
            "routes": {host: own["accelfleet_ssh"] for host, own in logins.items() if "accelfleet_ssh" in own},
            # Before the key files exist, so that the command still works when they are gone.
            "ssh": {server: ssh_command(logins[server], checks_host_keys=under_awx()) for server in servers},
            "stores": sorted({str(store) for own in logins.values() if (store := own.get("accelfleet_store"))}),
            "under_awx": under_awx(),
        }

    def _check_variables(self, hosts: Sequence[str], variables: Any, roles: Sequence[str]) -> dict[str, Any]:
        given = {host: variables["hostvars"].raw_get(host) for host in hosts}
        for warning in _unused.check(given.values(), self._task.get_variable_manager().extra_vars, roles):
            self._display.warning(warning)
        if "rollout" in roles:
            _waves.check_variables(given)
        return {}


def _must_be_read(sources: list[str]) -> Iterator[str]:
    """A folder may also hold the manifests, which Ansible tries and fails to read as inventories."""
    for source in sources:
        path = Path(source)
        if path.is_dir():
            yield from (str(found) for pattern in ("*devices.yml", "*devices.yaml") for found in path.glob(pattern))
        elif "," not in source and source != _DEFAULT_SOURCE:
            yield source


def _members(variables: Mapping[str, Any]) -> Iterator[targets.Member]:
    for group, role in _ROLE_OF_GROUP.items():
        for host in variables["groups"].get(group, []):
            own = variables["hostvars"][host]
            address = before_facts(own.get, "k3s_node_ip") or own.get("ansible_host") or host
            cluster = own.get("k3s_cluster") or targets.DEFAULT_CLUSTER
            node = before_facts(own.get, "k3s_node_name") or host
            gateway = (own.get("accelfleet_device") or {}).get("gateway")
            yield targets.Member(host, role, str(cluster), str(address), str(node).lower(), gateway)
