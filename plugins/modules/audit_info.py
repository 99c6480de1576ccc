#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: audit_info
short_description: Read the store's audit trail
version_added: 0.2.0
description:
  - Every change to the store, with who made it, when, and the fields before and after. It holds no secret's value.
  - A filter that no event could match gives a warning.
notes:
  - C(who) is C(user@host), or E(ACCELFLEET_ACTOR) if that is set.
  - The trail is never trimmed. It records what runs did, and is no defence against someone who can write the store.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: Only events of this cluster's records.
    type: str
  kind:
    description: Only events of this kind of record, such as V(profile), V(device), V(catalog), V(machine) or V(secret).
    type: str
  name:
    description: Only events of records with this name.
    type: str
  tenant:
    description: Only changes to this tenant's envelope and to its projects' quotas. Other tenants' fields are left out.
    type: str
    version_added: 0.5.0
  project:
    description: Only changes to this project's quota, with its fields alone.
    type: str
    version_added: 0.5.0
  since:
    description: A date or time in ISO form, in UTC unless it says otherwise, or an age such as V(30m), V(24h) or V(7d).
    type: str
  limit:
    description: Only this many of the newest events.
    type: int
"""

EXAMPLES = r"""
- name: See what changed in a cluster this week
  accelfleet.core.audit_info:
    cluster: harbour
    since: 7d
  register: trail
"""

RETURN = r"""
events:
  description:
    - The oldest first. Each has C(id), C(time), C(who), C(action) (created, updated, deleted or restored),
      C(kind), C(name), C(cluster), C(before) and C(after). An update has only the fields that differ.
  returned: success
  type: list
  elements: dict
"""

from datetime import datetime, timezone
from typing import Any

from ..module_utils._base.quantities import moment
from ..module_utils._fleet.trail import FILTERS, query
from ..module_utils._input.fields import whole_number
from ..module_utils._input.options import read_filter, read_option
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    **{field: {"type": "str"} for field in FILTERS},
    "since": {"type": "str"},
    "limit": {"type": "int"},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    now = datetime.now(timezone.utc)
    since = read_option(options, "since", lambda text: moment(text, now)) if options.get("since") else None
    limit = read_option(options, "limit", whole_number) if "limit" in options else None
    filters = {field: value for field in FILTERS if (value := read_filter(options, field))}
    return Outcome({"events": query(store, filters, since, limit)})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
