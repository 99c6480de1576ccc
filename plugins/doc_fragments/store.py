from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  store:
    description:
      - The store's SQLite file, which the first write makes. Or C(kubernetes://NAMESPACE) for a hub, which
        M(accelfleet.core.fleet_store) sets up.
      - By default E(ACCELFLEET_STORE), else C(~/.local/share/accelfleet/fleet.db).
      - A relative path starts at the playbook's folder.
    type: str
  store_kubeconfig:
    description:
      - The path of the hub's kubeconfig.
      - By default E(ACCELFLEET_STORE_KUBECONFIG), else AWX's Kubernetes credential, else the pod's service account,
        else the usual kubeconfig.
      - Impersonation (C(as), C(as-uid), C(as-groups), C(as-user-extra)) and an HTTP or SOCKS5 C(proxy-url) are
        obeyed. E(https_proxy) is obeyed only with C(exec), C(auth-provider) or a password, and the last two load the
        Python package C(kubernetes) in every task.
    type: path
    version_added: 0.4.0
  store_context:
    description: The hub's context in the kubeconfig. By default E(ACCELFLEET_STORE_CONTEXT), else the current one.
    type: str
    version_added: 0.4.0
  master_key:
    description:
      - The key that opens the store's secrets, 32 bytes in base64. It wins over O(master_key_file).
      - By default E(ACCELFLEET_MASTER_KEY).
    type: str
  master_key_file:
    description:
      - The file that holds the master key.
      - By default E(ACCELFLEET_MASTER_KEY_FILE), else C(~/.config/accelfleet/master.key).
    type: path
notes:
  - Run it on the controller. C(module_defaults) for C(group/accelfleet.core.fleet) sets the store for all modules.
requirements:
  - cryptography
  - PyYAML
"""
