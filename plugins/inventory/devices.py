# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: devices
short_description: Devices from DeviceNode manifests, spreadsheets and the store
version_added: 0.1.0
author: The accelfleet.core maintainers
description:
  - Reads SkyCluster's ProviderProfile, DeviceNode and Secret documents, spreadsheets of devices, and the store.
  - Each device becomes a host. Workers are reached through their site's gateway.
  - The groups are C(gateways), C(workers), C(k3s_servers), C(k3s_agents), C(site_*), C(platform_*) and C(zone_*).
  - A relay that gateways dial out to becomes a host too, in the group C(relays).
  - The configuration file's name must end in C(devices.yml) or C(devices.yaml).
  - A source with any fault adds no hosts. The first 100 are printed, and listed in the variable
    C(accelfleet_inventory_faults).
notes:
  - >-
    B(Host variables) are the connection's, C(k3s_cluster), C(k3s_node_ip), C(accelfleet_ssh) for a key in a Secret, and
    C(accelfleet_device). That has C(name), C(provider), C(platform), C(region), C(zone), C(type), C(private_ip),
    C(public_ip), C(gateway), C(cluster), C(k3s_role), C(schedulable), C(labels), C(configs), and for a cloud node
    C(instance_id) and C(launched). With O(store) or O(master_key_file), hosts also have C(accelfleet_store) or
    C(accelfleet_master_key_file), and C(onboard) registers its clusters there. In group names, C(-) and C(.) become
    C(_).
  - >-
    B(Manifests) may be inside a C(List), and other kinds are ignored. Field names may be in any case and spacing, but
    an unknown or repeated one is a fault, and so is a YAML tag such as C(!env). A profile without metadata is named by
    its C(name), else by the C(providerRef) that its file or folder agrees on, else by its file. A device's C(zone) is
    by default the profile's default zone. Devices of a disabled zone or profile are left out with a warning. A key's
    path in an annotation starts with C(/) or C(~).
  - >-
    B(Without any profile,) rows declare their own sites, with the platform C(baremetal) and the site's name as the
    region.
  - >-
    B(Text tables) are UTF-8, UTF-16 with a byte order mark, or Windows-1252. The header is among the first 50 rows, and
    C(-) or C(n/a) is an empty cell. A row that may be a device is a fault if it is above the header, outside its
    columns, inside an unclosed quote, or behind a C(#) in a column that is not read.
  - >-
    B(In a workbook,) a formula counts by its saved value, and a cell that is merged downwards counts for each of its
    rows. These are faults: a formula with no value or an error, a date or a sideways merge in a column that is read, a
    hidden sheet with devices, and a sheet with an IP address but no header.
  - >-
    B(Hardware columns) are optional, and are kept in C(configs): C(vcpus), C(ram), C(gpu_manufacturer), C(gpu_model),
    C(gpu_count), C(gpu_unit) and C(gpu_memory). A title may give the unit, as in "RAM (GB)". A model of C(none) is no
    GPU, and C(2x L4) is two.
  - >-
    B(From the store,) devices whose cluster has no server are left out with a warning. The inventory opens no secret:
    playbooks do, with E(ACCELFLEET_MASTER_KEY), else O(master_key_file), else E(ACCELFLEET_MASTER_KEY_FILE).
  - >-
    B(Host keys) are filed under C(DEVICE.SITE.accelfleet). A cloud node's entry starts with its instance id, so a new
    machine needs no C(ssh-keygen -R).
  - >-
    B(Limits.) A device's name must suit a Node, and sites, clusters, regions and zones must suit a label's value. A
    file has at most 64 MiB, also when unpacked. YAML and JSON are UTF-8 or UTF-16, with at most 100 levels, and aliases
    for at most 2,000,000 values. A table has at most 1,000 columns, and a file at most 2,000,000 cells. Paths for ssh
    may not hold a double quote, a backslash or C(${).
extends_documentation_fragment:
  - ansible.builtin.constructed
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [accelfleet.core.devices]
  manifests:
    description:
      - Files and folders, relative to the configuration file.
      - Folders are searched at any depth for C(.yaml), C(.yml), C(.json), C(.csv), C(.tsv), C(.xlsx) and C(.xlsm)
        files. Hidden files, Excel's lock files, C(group_vars) and C(host_vars) are passed over.
      - A C(.txt) table is read only when it is named here. A table that is not read, such as an C(.ods), is a fault.
    type: list
    elements: str
    default: []
  from_store:
    description:
      - Also read the store's profiles, devices and secrets. Where a file has one of the same name, the file's counts.
      - The default is true when there are no O(manifests), and false otherwise.
    type: bool
  store:
    description:
      - The store's file, relative to the configuration file. Or C(kubernetes://NAMESPACE) for a hub.
      - By default E(ACCELFLEET_STORE), else C(~/.local/share/accelfleet/fleet.db).
    type: str
  store_kubeconfig:
    description:
      - The hub's kubeconfig, relative to the configuration file.
      - By default E(ACCELFLEET_STORE_KUBECONFIG), else AWX's Kubernetes credential, else the pod's service account,
        else the usual kubeconfig.
    type: str
    version_added: 0.4.0
  store_context:
    description: The hub's context in the kubeconfig. By default E(ACCELFLEET_STORE_CONTEXT), else the current one.
    type: str
    version_added: 0.4.0
  master_key_file:
    description:
      - Where playbooks find the master key for stored SSH keys, relative to the configuration file.
        The inventory itself opens no secret.
      - By default they look where every module does.
    type: str
  private_key_file:
    description:
      - The SSH key, relative to the configuration file.
      - It wins over a Secret, but not over a path that a spreadsheet gives for a device or its gateway.
    type: str
  prefix_with_site:
    description:
      - Name each device in the files C(SITE-NAME), so that identical sites may use the same names.
      - That is also its node's name, so choose before the first C(onboard).
    type: bool
    default: false
    version_added: 0.5.0
  known_hosts_file:
    description:
      - Where host keys are remembered, relative to the configuration file. Its folder must exist.
      - By default, where ssh keeps them.
    type: str
"""

EXAMPLES = r"""
# harbour.devices.yml
plugin: accelfleet.core.devices
manifests: [harbour/]
private_key_file: ~/.ssh/harbour
keyed_groups:
  - key: accelfleet_device.configs.gpu.model
    prefix: gpu
"""

from pathlib import Path
from typing import Any

from ansible import constants as C
from ansible.errors import AnsibleParserError
from ansible.utils.unsafe_proxy import wrap_var

from ..module_utils._input.locations import Findings, Place, capped
from ..module_utils._manifests.devices_source import load_members
from ..module_utils._manifests.store_source import StoreSource
from ..module_utils._providers.devices.hosts import FIXED_GROUPS, host_groups, host_variables, relay_hosts
from ..module_utils._providers.devices.sites import RENAME_ONE, Member
from ..plugin_utils._inventory import Inventory, as_data

FAULTS_VARIABLE = "accelfleet_inventory_faults"


class InventoryModule(Inventory):
    NAME = "accelfleet.core.devices"

    def verify_file(self, path: str) -> bool:
        return path.endswith(("devices.yml", "devices.yaml")) and bool(super().verify_file(path))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        findings = Findings()
        config = Path(path).absolute()
        members = self._load(config, findings)
        self._check_names_are_free(members, findings)
        for warning in capped(findings.warnings):
            self.display.warning(warning)
        if not findings.faults:
            self._add(members)
            self._pass_on_store(members, config)
            self.construct([member.device.name for member in members], Place(str(config)), findings)
        if findings.faults:
            # Ansible only warns about a source that fails, so a playbook needs this to find out.
            faults = capped(findings.faults)
            earlier = inventory.groups["all"].vars.get(FAULTS_VARIABLE, {})
            inventory.set_variable("all", FAULTS_VARIABLE, wrap_var({**earlier, str(config): faults}))
            # Not in the error, which Ansible repeats. It may also try a source twice.
            if str(config) not in earlier:
                self.display.display("\n- ".join([f"{config} has faults:", *faults]), C.COLOR_ERROR, stderr=True)
            raise AnsibleParserError(f"{config} has faults, which are listed above.")

    def _load(self, config: Path, findings: Findings) -> list[Member]:
        here = Place(str(config))
        if not self.read_options(config, findings):
            return []
        manifests = self.get_option("manifests") or []
        if not all(isinstance(entry, str) and entry for entry in manifests):
            findings.fault(here, "manifests must list paths. Quote each, and remove empty items.")
            return []
        from_store = self.get_option("from_store")
        store = None
        if from_store or (from_store is None and not manifests):
            store = StoreSource.beside(config, self.get_option, self.get_option("master_key_file"))
            # autoscale buys nothing for an inventory that would not list it.
            self.inventory.set_variable("all", "accelfleet_reads_store", True)
        elif from_store is None and self.get_option("store"):
            findings.warn(here, "store is not read, since there are manifests. Set from_store to true.")
        key_file, known_hosts = map(self.get_option, ("private_key_file", "known_hosts_file"))
        prefix = self.get_option("prefix_with_site")
        return load_members(config, manifests, findings, key_file, known_hosts, store, prefix)

    def _check_names_are_free(self, members: list[Member], findings: Findings) -> None:
        hosts, reserved = self.inventory.hosts, {"localhost", *self.inventory.groups, *FIXED_GROUPS}
        if relays := relay_hosts(members):
            reserved |= {"relays", *relays}
        for device in (member.device for member in members):
            if device.name in reserved:
                findings.fault(device.place, f"{device.name} already names a group or the controller. Rename it.")
            elif device.name in hosts and "accelfleet_device" in hosts[device.name].vars:
                source = hosts[device.name].vars.get("inventory_file")
                findings.fault(device.place, f"{device.name} is also a device of {source}. {RENAME_ONE}")

    def _add(self, members: list[Member]) -> None:
        inventory = self.inventory
        for group, variables in FIXED_GROUPS.items():
            inventory.add_group(group)
            for name, flag in variables.items():
                inventory.set_variable(group, name, flag)
        hosts, groups = inventory.hosts, inventory.groups
        for member in members:
            host = hosts[inventory.add_host(member.device.name)]
            for group in host_groups(member):
                if group not in groups:
                    inventory.add_group(group)
                groups[group].add_host(host)
            # Set on the host, as inventory.set_variable copies and tags every string: over twice the time and memory.
            for name, value in as_data(host_variables(member)).items():
                host.set_variable(name, value)
        for relay, login in relay_hosts(members).items():
            host = hosts[inventory.add_host(relay, inventory.add_group("relays"))]
            for name, value in as_data(login).items():
                host.set_variable(name, value)

    def _pass_on_store(self, members: list[Member], config: Path) -> None:
        """So that onboard registers a cluster in the store that its inventory names."""
        source = StoreSource.beside(config, self.get_option, self.get_option("master_key_file"))
        names_store = any(map(self.get_option, ("store", "store_kubeconfig", "store_context")))
        named = {"store": names_store and source.location, "master_key_file": source.master_key_file}
        for option in filter(named.get, named):
            for member in members:
                self.inventory.hosts[member.device.name].set_variable(f"accelfleet_{option}", wrap_var(named[option]))
