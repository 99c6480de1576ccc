#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster
short_description: Register a Kubernetes cluster
version_added: 0.2.0
description:
  - Tests the connection, stores it with the login sealed, and discovers the cluster. Nothing on the cluster is changed,
    except this store's mark, by O(take_over) and O(state=absent). Check mode is the connection test.
  - A cluster that is already registered under another name is refused.
  - An option that is left out keeps its stored value, and an empty one clears it. An edit that leaves the connection as
    it is does not contact the cluster.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  name:
    description: 3 to 40 lower-case letters, digits and hyphens, with a letter or digit at each end.
    type: str
    required: true
  api_url:
    description:
      - The API server's https URL. When it changes, the login must be given again.
      - That way a stored login is never sent to another server.
    type: str
  token:
    description: A bearer token, such as M(accelfleet.core.cluster_access) makes. A blank one keeps the stored one.
    type: str
  ca_cert:
    description: The CA's certificate, as PEM or as PEM in base64. By default the system's roots are trusted.
    type: str
  kubeconfig:
    description:
      - The path of a kubeconfig, for the URL, the CA, the token or client certificate, and whom it acts as.
      - If its user has C(as), C(as-groups) or C(as-uid), every request acts as that user until you give another login.
        For a login by command, use M(accelfleet.core.cluster_access).
    type: path
  context:
    description: The kubeconfig's context. By default its current one.
    type: str
  in_cluster:
    description:
      - Register the cluster that this job's pod runs on, with the pod's service account, and mark it as O(home).
      - No token is stored. Each job uses that of its own pod, so only jobs on that cluster can reach it.
    type: bool
    default: false
    version_added: 0.4.0
  validate_certs:
    description: Whether the server's certificate is checked. It is on for a new cluster. Turn it off only for tests.
    type: bool
  tls_server_name:
    description: The name to expect in the server's certificate, if it is not the URL's.
    type: str
  proxy:
    description: An HTTP or SOCKS5 proxy's URL, which may hold a login. The environment's proxy is not used.
    type: str
  ssh_jump:
    description:
      - A host from which O(api_url) can be reached, as C(user@host:port). Your ssh configuration applies.
      - A new host key is accepted, and a changed one refused.
    type: str
  private_key_secret:
    description: The stored secret with the key for O(ssh_jump), as a name or as C(name) and C(key).
    type: raw
  private_key_file:
    description: The key for O(ssh_jump), as a path on the controller.
    type: str
  air_gapped:
    description: Declares that the cluster cannot reach the internet.
    type: bool
  home:
    description: Marks the cluster that your jobs run on.
    type: bool
  allow_repartitioning:
    description: Declares that the cluster's GPUs may be repartitioned. It is off for a new cluster.
    type: bool
  mig_geometry:
    description:
      - Your own MIG cards, for planning. They win over the built-in ones. The list takes the place of the stored one.
      - Each has C(id), C(profiles), and C(product_names) or C(pci_device_ids) by which its nodes are known. It may have
        C(at_most_one_of) and C(alternate_profile_names).
      - Each profile has C(name), C(compute_slices), C(memory_slices), C(start_slots) and C(max_instances), and may have
        C(min_driver). One must fill the card.
      - A card with a built-in one's C(id) replaces it under all its names. Quote a PCI ID, as in C('0x2BB3').
        C(at_most_one_of) lists profiles that share media engines, so that only one instance of them all fits.
        C(alternate_profile_names) maps a profile to the name that some systems use.
      - The limits are 64 cards, and for each card 32 profiles, 16 slices of each kind and 2,000 combinations of counts.
    type: list
    elements: dict
    version_added: 0.3.0
  extended_resources:
    description:
      - The names or ids of the extended resource definitions that the cluster has, at most one for each resource.
      - The list takes the place of the stored one, and an empty one detaches all. The nodes follow at the next
        M(accelfleet.core.extended_resource_sync).
    type: list
    elements: str
    version_added: 0.3.0
  renew_token:
    description:
      - Whether discovery renews the token when half its life is over. That needs the purpose C(renewal).
      - Until this is set, a token is renewed if it has that purpose.
    type: bool
  take_over:
    description:
      - Mark the cluster as granted from this store, so that every other store refuses to grant it.
      - It needs the purpose C(projects). Grants of a store that had it before are not imported.
    type: bool
    default: false
  replace:
    description: Accept a rebuilt cluster under this name, and carry the pool and the grants over to it.
    type: bool
    default: false
  state:
    description:
      - With V(absent), forget the cluster, and take this store's mark off it.
      - One with cloud nodes, a pool, envelopes or an image registry is refused.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Register a cluster with a token from cluster_access
  accelfleet.core.cluster:
    name: prod
    api_url: "{{ access.api_url }}"
    token: "{{ access.token }}"
    ca_cert: "{{ access.ca_cert }}"
    tls_server_name: "{{ access.tls_server_name }}"
    proxy: "{{ access.proxy }}"

- name: Register one behind a gateway
  accelfleet.core.cluster:
    name: harbour
    kubeconfig: harbour.yaml
    api_url: https://192.0.2.1:6443
    ssh_jump: ops@203.0.113.40

- name: Register the cluster that this job runs on
  accelfleet.core.cluster:
    name: home
    in_cluster: true
"""

RETURN = r"""
cluster:
  description:
    - The cluster, or null once it is removed.
    - The fields are C(name), C(status) (Connected, Disconnected, Error or Unknown) with its C(message), C(platform),
      C(version), C(kubernetes_version), C(infrastructure), C(apps_domain), C(last_discovered) and C(last_tried).
    - The counts are C(nodes), C(gpu_nodes), C(gpu_cards), C(gpu_nodes_with_unknown_cards), C(schedulable_devices)
      and C(fpgas), all null before the first discovery.
    - It also has the settings that are no secret, C(uid), C(login), C(token_expires), C(via_proxy), C(granted_from)
      (the id of the store whose mark it has), C(grantable), C(mig_geometry) and C(extended_resources) (their ids).
    - C(renewable) says whether the token could renew itself at the last discovery, and is null before that.
    - C(impersonate) has the C(as) fields of the kubeconfig's user, or is null.
  returned: success
  type: dict
status:
  description: V(Disconnected) if the cluster could not be reached, and V(Error) if it refused.
  returned: when the connection fails
  type: str
"""

from typing import Any

from ..module_utils._clusters.fields import cluster_name, read_edit
from ..module_utils._clusters.records import registered
from ..module_utils._clusters.views import cluster_view, expiry_warnings
from ..module_utils._fleet.registration import register, release
from ..module_utils._input.option_specs import STATE
from ..module_utils._input.options import read_option
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    **{name: {"type": "str"} for name in ("api_url", "ca_cert", "context", "tls_server_name", "ssh_jump")},
    "token": {"type": "str", "no_log": True},
    "proxy": {"type": "str", "no_log": True},
    "kubeconfig": {"type": "path"},
    "private_key_secret": {"type": "raw", "no_log": False},
    "private_key_file": {"type": "str"},
    **{name: {"type": "bool"} for name in ("validate_certs", "air_gapped", "home", "allow_repartitioning")},
    "mig_geometry": {"type": "list", "elements": "dict"},
    "extended_resources": {"type": "list", "elements": "str"},
    "renew_token": {"type": "bool"},
    "in_cluster": {"type": "bool", "default": False},
    "take_over": {"type": "bool", "default": False},
    "replace": {"type": "bool", "default": False},
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    name = read_option(options, "name", cluster_name)
    if options["state"] == "absent":
        return Outcome({"cluster": None}, diff=release(store, name))
    differences = register(store, name, read_edit(options), options)
    view = cluster_view(store, registered(store, name))
    return Outcome({"cluster": view}, bool(differences), differences, expiry_warnings(view))


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
