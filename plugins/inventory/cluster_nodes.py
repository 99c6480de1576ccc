# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: cluster_nodes
short_description: The nodes that were discovered on registered clusters
version_added: 0.2.0
author: The accelfleet.core maintainers
description:
  - Reads the store. It contacts no cluster and needs no master key.
  - Each node is a host, with its fields in C(accelfleet_cluster_node). C(ansible_host) is its internal address, unless
    an earlier source has set one. A name that several clusters use, or that a group has, becomes C(NODE.CLUSTER).
  - The groups are C(cluster_*), C(gpu_nodes), C(gpu_*) by product, C(managed) and C(mig_capable).
  - The configuration file's name must end in C(cluster_nodes.yml) or C(cluster_nodes.yaml).
extends_documentation_fragment:
  - ansible.builtin.constructed
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [accelfleet.core.cluster_nodes]
  clusters:
    description: Only these clusters. By default all.
    type: list
    elements: str
    default: []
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
"""

EXAMPLES = r"""
# cluster_nodes.yml
plugin: accelfleet.core.cluster_nodes
keyed_groups:
  - key: accelfleet_cluster_node.architecture
    prefix: arch
"""

from collections import Counter
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleParserError

from ..module_utils._base.errors import FleetError
from ..module_utils._capacity.node_lists import FIXED_GROUPS, ListedNode, listed_nodes, node_groups
from ..module_utils._input.locations import Findings, Place
from ..module_utils._manifests.store_source import StoreSource
from ..module_utils._store.opening import open_store
from ..plugin_utils._inventory import Inventory, as_data


class InventoryModule(Inventory):
    NAME = "accelfleet.core.cluster_nodes"

    def verify_file(self, path: str) -> bool:
        return path.endswith(("cluster_nodes.yml", "cluster_nodes.yaml")) and bool(super().verify_file(path))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        findings, config = Findings(), Path(path).absolute()
        nodes = self._load(config, findings) if self.read_options(config, findings) else []
        if not findings.faults:
            self.construct(self._add(nodes), Place(str(config)), findings)
        if findings.faults:
            raise AnsibleParserError("\n- ".join([f"{config} has faults:", *findings.faults]))

    def _load(self, config: Path, findings: Findings) -> list[ListedNode]:
        try:
            with open_store(StoreSource.beside(config, self.get_option).location) as store:
                if not store.exists:
                    self.display.warning(f"{config}: there is no store at {store.backend.location} yet.")
                return list(listed_nodes(store, [str(name) for name in self.get_option("clusters") or ()]))
        except (FleetError, OSError) as error:
            findings.fault(Place(str(config)), str(error))
            return []

    def _add(self, nodes: list[ListedNode]) -> list[str]:
        inventory, names = self.inventory, []
        for group in FIXED_GROUPS:
            inventory.add_group(group)
        uses = Counter([*(node["name"] for node in nodes), "localhost", *inventory.groups])
        for node in nodes:
            name = node["name"] if uses[node["name"]] == 1 else f"{node['name']}.{node['cluster']}"
            host = inventory.hosts[inventory.add_host(name)]
            for group in node_groups(node):
                if group not in inventory.groups:
                    inventory.add_group(group)
                inventory.groups[group].add_host(host)
            address = {"ansible_host": node["internal_ip"]} if node["internal_ip"] else {}
            variables = {**({} if "ansible_host" in host.vars else address), "accelfleet_cluster_node": node}
            for variable, value in as_data(variables).items():
                host.set_variable(variable, value)
            names.append(name)
        return names
