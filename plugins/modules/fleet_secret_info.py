#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_secret_info
short_description: List the stored secrets, without their values
version_added: 0.2.0
description:
  - It needs no master key.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  name:
    description: Only this secret, in any letter case. The list is empty if there is none.
    type: str
"""

EXAMPLES = r"""
- name: List the secrets
  accelfleet.core.fleet_secret_info:
  register: listed
"""

RETURN = r"""
secrets:
  description: Each secret's C(name) and C(key_names).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._input.options import matches
from ..module_utils._module import Outcome
from ..module_utils._providers.records import SECRET
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str"},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    secrets = [{"name": record.name, "key_names": record.body["keys"]} for record in store.items(SECRET)]
    return Outcome({"secrets": [secret for secret in secrets if matches(options, secret)]})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
