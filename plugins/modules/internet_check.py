#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: internet_check
short_description: Measure whether a cluster's pods reach the internet
version_added: 0.3.0
description:
  - Runs one unprivileged pod that asks for a URL, removes it, stores the result, and compares that with the cluster's
    C(air_gapped). Any HTTP answer counts as reached. The login needs the purposes C(discovery) and C(jobs).
  - A probe that could not start measures nothing. It is a warning, and the last measurement stays.
  - It is changed when the stored finding changes. Check mode runs no pod, and returns the stored finding.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  url:
    description: What the pod asks for. It is stored and shown, so it may hold no login.
    type: str
    default: https://huggingface.co/
  image:
    description:
      - Any image with C(curl). Nodes with no route out need a copy in a registry of their own.
      - The pod uses the pull secret of M(accelfleet.core.image_registry) if its namespace has that.
    type: str
    default: quay.io/curl/curl:8.17.0
  namespace:
    description: Where the pod runs, and so whose network policies and quota apply.
    type: str
    default: default
  proxy:
    description: The HTTP proxy that the cluster's workloads use, with no login. It needs an https O(url).
    type: str
  timeout:
    description: Seconds in all, from 5 to 90, with the clean-up. The server gets a fifth of them to answer.
    type: int
    default: 90
notes:
  - The pod belongs to a Job and sends one HEAD request, with no shell. It meets the C(restricted) Pod Security level,
    has no service account token, requests 10m of CPU and 16Mi, and tolerates the taint C(nvidia.com/gpu). It has 70
    percent of O(timeout) to finish.
  - The Job is always deleted. If the run is killed, Kubernetes ends it at O(timeout) and removes it 30 seconds later.
  - Only an event says why a pod was not admitted. Without the purpose C(events), the check names a full quota itself,
    and else the C(kubectl) command that tells.
  - A login in O(url), O(proxy) or O(image) is refused, and masked in the result.
"""

EXAMPLES = r"""
- name: See that the air-gapped cluster has no route out
  accelfleet.core.internet_check:
    cluster: vault
    image: registry.example.com:5000/team/curl:8.17.0
    namespace: serving
  register: check
  failed_when: check.outcome | default('') != 'no_route_out'
"""

RETURN = r"""
outcome:
  description:
    - Of this run, V(reached), V(no_route_out) or V(not_started). Null in check mode.
    - None of them fails the task. V(no_route_out) means that the name was not resolved, no connection came about, a
      proxy refused, or no answer came in time. V(not_started) means no image, no node, a full quota, an admission rule,
      a node that is too slow, or no working C(curl).
  returned: success
  type: str
declared:
  description: V(air_gapped) or V(connected).
  returned: success
  type: str
measured:
  description:
    - The last real measurement, V(reached), V(no_route_out) or V(never_checked).
    - C(checked_at), C(url), C(proxy), C(namespace) and C(node) say when and how it was made.
  returned: success
  type: str
saw:
  description:
    - What the probe saw in that measurement.
    - It remarks on an untrusted certificate, which is the sign of a proxy or a captive portal.
  returned: success
  type: str
disagreement:
  description: What it means that the measurement contradicts the declaration, or null. It is also a warning.
  returned: success
  type: str
not_started:
  description: If the latest probe did not start, when (C(at)) and Kubernetes' C(reason). Else null.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils import basic

from ..module_utils._clusters.records import registered
from ..module_utils._module import Outcome
from ..module_utils._registry.fields import hiding_logins, read_probe
from ..module_utils._registry.internet.check import check_internet
from ..module_utils._registry.internet.probe import Probe
from ..module_utils._registry.internet.records import internet_view
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "url": {"type": "str", "default": Probe.url},
    "image": {"type": "str", "default": Probe.image},
    "namespace": {"type": "str", "default": Probe.namespace},
    "proxy": {"type": "str"},
    "timeout": {"type": "int", "default": Probe.timeout},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster, probe = registered(store, options["cluster"]), read_probe(options)
    outcome = None if store.check_mode else check_internet(store, cluster, probe)
    view = internet_view(store, cluster)
    return Outcome({**view, "outcome": outcome}, warnings=[view["disagreement"]] if view["disagreement"] else [])


def main() -> None:
    run_with_store(hiding_logins(ARGUMENT_SPEC, basic._load_params()), act)


if __name__ == "__main__":
    main()
