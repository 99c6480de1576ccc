from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  store:
    description:
      - The store's SQLite file. The first write makes it.
      - By default E(ACCELFLEET_STORE), else C(~/.local/share/accelfleet/fleet.db).
    type: str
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
