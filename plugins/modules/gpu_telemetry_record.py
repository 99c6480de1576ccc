#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_telemetry_record
short_description: Add a sample to the GPU timeline and hours of many clusters
version_added: 0.3.0
description:
  - Does for several clusters at once what C(record) of M(accelfleet.core.gpu_telemetry_info) does for one.
  - Where there is a pool or a project, it also counts the hours that M(accelfleet.core.gpu_usage_info) shows. That
    needs no exporter. Run it every 3 minutes, since a cluster forgets deleted pods after five.
  - A cluster that cannot be read gets a warning and no sample, and one with no exporter no point on its timeline.
    Neither fails the task. A sample counts as no change, and check mode adds none.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  clusters:
    description: Their names. By default all.
    type: list
    elements: str
  timeout:
    description: The seconds that one exporter has to answer, at most 300.
    type: raw
    default: 10
notes:
  - Deleted pods are read from the API server's watch cache, which holds at least 75 seconds or 100 changes of pods, and
    is emptied by a restart. Older ones are read from etcd until it is compacted, and found by the scheduler's events. A
    pod that was deleted before that counts up to the previous sample, or not at all.
  - Counting hours adds about a second to a sample. Reading etcd's past adds a list of the pods and about 15 small
    requests for each deleted GPU pod, for at most 60 seconds.
  - The first sample counts the pods that it finds from their start, back to the beginning of last month.
  - Hours are stored in one record for the current day and one for each month, split so that none passes 1 MB. The
    timeline is one record of under 350 kB.
"""

EXAMPLES = r"""
- name: Record the whole fleet's GPU use
  accelfleet.core.gpu_telemetry_record:
"""

RETURN = r"""
samples:
  description:
    - By cluster, C(recorded), C(status), C(message) and C(summary) as M(accelfleet.core.gpu_telemetry_info) has them.
    - C(hours_recorded) says whether its GPU hours were counted. C(hours_complete) is false, with a warning, if pods
      that were deleted since the last sample may be missed.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._clusters.records import selected
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store
from ..module_utils._telemetry.collect import TIMEOUT_OPTION, limits_from
from ..module_utils._telemetry.recording import record_all

ARGUMENT_SPEC = {
    "clusters": {"type": "list", "elements": "str"},
    **TIMEOUT_OPTION,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    samples = record_all(store, selected(store, options.get("clusters")), **limits_from(options))
    return Outcome({"samples": samples})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
