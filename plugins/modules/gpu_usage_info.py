#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_usage_info
short_description: Show the GPU hours and cost of a cluster's projects
version_added: 0.5.0
description:
  - Adds up what M(accelfleet.core.gpu_telemetry_record) has collected in the last two years, and contacts no cluster.
  - Hours are in cards, with a slice or a replica as its share of one. What is not known is null, never 0.
  - Cost is for what was held, at the prices that M(accelfleet.core.gpu_flavor) has now.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  since:
    description:
      - A month such as V(2026-03), a date or time in ISO form, in UTC unless it says otherwise, or an age, as
        V(7d).
      - By default, the start of the month in which the period ends.
    type: str
  until:
    description: The end, in the same forms. A month or a date stands for its start. By default, and at most, now.
    type: str
  tenant:
    description: Only this tenant's projects.
    type: str
notes:
  - A period that cuts a stored hour or day gets that part of it.
"""

EXAMPLES = r"""
- name: See what March cost the vision team
  accelfleet.core.gpu_usage_info:
    cluster: prod
    tenant: vision
    since: 2026-03
    until: 2026-04
  register: march
"""

RETURN = r"""
usage:
  description:
    - For each C(tenant), C(project) and C(flavor), the C(granted_hours), C(held_hours) and, of those,
      C(borrowed_hours) and C(busy_hours). Busy hours are an estimate from the C(measured_hours).
    - C(device_hours) counts each slice or replica as one. C(cost) is those times the C(hourly_price), in the
      C(currency), and null without a price.
    - For a namespace that held GPUs of the pool and is no project, C(tenant) is null.
    - Granted hours are the project's quota over time, without bursts and loans. A pod holds its devices from its
      binding to a node until its last container ends. Each sample's utilization stands for up to 15 minutes before it,
      and busy hours are null without an exporter.
    - Hours go to the tenant that the project had at the time. Hours in cards are null for a shared GPU whose node does
      not state its replicas.
  returned: success
  type: list
  elements: dict
tenants:
  description:
    - For each C(tenant), the sums of its rows' C(granted_hours) and C(held_hours), and their C(cost) by currency.
    - A row's figure that is null is left out of the sum.
  returned: success
  type: list
  elements: dict
cost:
  description: The sum of the rows that have a cost, by currency.
  returned: success
  type: dict
uncovered_hours:
  description: The hours of the period that no sample covers. Of those, only pods that a later sample found are counted.
  returned: success
  type: float
unwatched_hours:
  description:
    - The hours between samples whose deleted pods could not all be read. Unless it is 0, the cost may be too low.
    - A gap of more than 15 minutes is in RV(uncovered_hours) too.
  returned: success
  type: float
since:
  description: The start of the period, in UTC.
  returned: success
  type: str
until:
  description: Its end, in UTC.
  returned: success
  type: str
"""

from datetime import datetime, timezone
from typing import Any

from ..module_utils._capacity.records import stored_ledger
from ..module_utils._clusters.records import registered
from ..module_utils._input.options import read_filter, read_option
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store
from ..module_utils._telemetry.filters import no_such
from ..module_utils._telemetry.hours.granted import events_since
from ..module_utils._telemetry.hours.usage import by_tenant, cost_by_currency, period, read_time, usage_of

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "since": {"type": "str"},
    "until": {"type": "str"},
    "tenant": {"type": "str"},
    **STORE_OPTIONS,
}
# In hours. A period that ends now always has some minutes that the next sample will cover.
_SINCE_THE_LAST_SAMPLE = 0.25


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster, now = registered(store, options["cluster"]).name, datetime.fromtimestamp(store.now(), timezone.utc)
    since, until = (
        read_option(options, name, lambda text: read_time(text, now)) if options.get(name) else None
        for name in ("since", "until")
    )
    since, until = period(since, until, now)
    found, tenant = usage_of(store, cluster, since, until, events_since(store, since)), read_filter(options, "tenant")
    rows = [row for row in found["usage"] if tenant in (None, row["tenant"])]
    tenants = {*stored_ledger(store, cluster).envelopes, *filter(None, (row["tenant"] for row in found["usage"]))}
    if tenant and tenant not in tenants:
        store.warnings.append(f"{cluster}: {no_such('tenant', tenant, sorted(tenants))}")
    is_unsampled = bool(rows) and all(row["device_hours"] is None for row in rows)
    if is_unsampled:
        store.warnings.append(f"No sample of {cluster} covers that period. Schedule gpu_telemetry_record.")
    if since == until:
        store.warnings.append(
            "The period is empty. A month or a date as until stands for its start: give the next one."
        )
    if found["unwatched_hours"]:
        store.warnings.append(
            f"In {found['unwatched_hours']:g} hours of that period, pods that were deleted on {cluster} are missed, so "
            "held hours and cost are too low. Take a sample every 3 minutes."
        )
    if found["uncovered_hours"] > _SINCE_THE_LAST_SAMPLE and not is_unsampled:
        store.warnings.append(
            f"No sample of {cluster} covers {found['uncovered_hours']:g} of that period's "
            f"{round((until - since).total_seconds() / 3600, 4):g} hours, so held hours and cost are a lower bound. "
            "Counting starts with the first sample, and needs one every 3 minutes."
        )
    return Outcome({**found, "usage": rows, "tenants": by_tenant(rows), "cost": cost_by_currency(rows)})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
