#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: project_sync
short_description: Make every project's namespace agree with the store
version_added: 0.2.0
description:
  - Finishes what a failed M(accelfleet.core.project_quota) left, undoes changes by hand, and closes the resources
    of nodes that have joined since. The C(discover) playbook runs it.
  - A change by hand that it undoes is named in a warning and in the audit trail. It also mends the pool's labels
    and the priority classes. A project of an earlier release stays not enforced.
  - It also writes and removes the pull secrets of M(accelfleet.core.image_registry), wherever they are out of date.
  - After a restore of the store, it changes nothing on a cluster where it would add a member, raise a quota or write a
    pull secret. RV(failures) lists those, until M(accelfleet.core.fleet_store) is run with C(accept_restore).
  - It passes over clusters that were not Connected at their last discovery. A cluster that fails stops no other.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  clusters:
    description: Their names. By default all.
    type: list
    elements: str
notes:
  - It also follows a new default PriorityClass. Until it has run, projects' pods that name no class are refused.
  - A node's flavor label is put back without a warning, since it also changes with the cards.
"""

EXAMPLES = r"""
- name: Mend all projects
  accelfleet.core.project_sync:
"""

RETURN = r"""
failures:
  description: By cluster, why its projects could not be mended. Each is also a warning.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._clusters.records import selected
from ..module_utils._module import Outcome
from ..module_utils._projects.sync import sync_clusters
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "clusters": {"type": "list", "elements": "str"},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    differences, failures = sync_clusters(store, selected(store, options.get("clusters")))
    warnings = [f"The projects of {name} were not mended. {message}" for name, message in failures.items()]
    return Outcome({"failures": failures}, bool(differences), differences, warnings)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
