#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_profile_info
short_description: List the cluster profiles, and what each still lacks
version_added: 0.3.0
description:
  - It needs no master key, and returns no value of a secret.
  - With O(org) or O(tenant), it also says whether that job may use each profile.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  name:
    description: Only this profile. The list is empty if there is none.
    type: str
  cluster_type:
    description: Only the profiles of this cluster type.
    type: str
  org:
    description: The job's organisation.
    type: str
  repo:
    description: The job's repository.
    type: str
  branch:
    description: The job's branch, for a set's exceptions.
    type: str
  variant:
    description: The job's variant, for a set's exceptions.
    type: str
  test:
    description: The job's test, for a set's exceptions.
    type: str
  tenant:
    description: The job's Konflux tenant.
    type: str
  cluster:
    description: The Konflux cluster that the job runs on.
    type: str
"""

EXAMPLES = r"""
- name: Ask whether a repository can run under a profile
  accelfleet.core.cluster_profile_info:
    name: aws-vision
    org: acme
    repo: vision
  register: asked
  failed_when: not (asked.profiles[0].ready and asked.profiles[0].allowed)
"""

RETURN = r"""
profiles:
  description:
    - By name, each with the options of M(accelfleet.core.cluster_profile), C(tests_exceptions), and C(member_of),
      the sets that it is in.
    - C(opens) names the members that have owners, and that a set from ci-operator's files gives to any organisation.
    - C(ready) is true if C(lacks) is empty. Each of those has C(what) (V(pool), V(secret), V(key) or V(member)),
      C(name) and C(remedy).
    - If a job is described, C(allowed) says whether it may use the profile, and C(refusal) why not.
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._input.options import matches
from ..module_utils._leases.profiles.fields import read_caller
from ..module_utils._leases.profiles.views import Views
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    **{name: {"type": "str"} for name in ("name", "cluster_type")},
    **{name: {"type": "str"} for name in ("org", "repo", "branch", "variant", "test", "tenant", "cluster")},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    caller, views = read_caller(options), Views(store)
    chosen = [
        each
        for name, each in sorted(views.profiles.items())
        if matches(options, {"name": name, "cluster_type": each.cluster_type})
    ]
    return Outcome({"profiles": [views.of(each, caller) for each in chosen]})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
