from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_status
short_description: Judge the clusters, for the role status
description:
  - Reads all clusters at once, and changes none. A sick one does not fail the task.
  - It writes to the store only to remember what each destination of notices was told.
options:
  run_directory:
    description: The private folder of a run that has asked an inventory's hosts. Its clusters are then judged.
    type: path
  clusters:
    description: Their names, as a list or as text. By default all.
    type: raw
  registered:
    description: With O(run_directory), whether to judge the store's other clusters too.
    type: bool
    default: false
  timeout:
    description: The seconds that a cluster has to answer a request.
    type: raw
    default: 20
  backup_days:
    description: How old the last backup may be.
    type: raw
    default: 7
  limited:
    description: Whether the run has C(--limit).
    type: bool
    default: false
  ignore:
    description: Problems to leave out, each as C(KIND), C(KIND:CLUSTER) or C(KIND:CLUSTER/SUBJECT).
    type: raw
  prometheus_file:
    description: Where to write the metrics.
    type: path
  notify_urls:
    description: Apprise's URLs, as a list or as text.
    type: raw
  notify_secret:
    description: The name of a secret in the store whose values are such URLs.
    type: str
  notify_on:
    description: The least severity to tell of.
    type: str
    choices: [critical, warning]
    default: warning
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core.store
  - accelfleet.core._fleet.host_store
"""

RETURN = r"""
status:
  description: The C(clusters), worst first, the C(problems) that belong to none, and how many were C(ignored).
  returned: success
  type: dict
lines:
  description: The same, to print.
  returned: success
  type: list
  elements: str
findings:
  description: Why the run is to fail.
  returned: success
  type: list
  elements: dict
"""

from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ...module_utils._base.awx import refuse_if_it_would_vanish
from ...module_utils._base.errors import InvalidInput
from ...module_utils._base.findings import Finding
from ...module_utils._base.names import shown, some_of
from ...module_utils._base.quantities import duration
from ...module_utils._input.variables import items
from ...module_utils._module import Outcome
from ...module_utils._roles.report import collect
from ...module_utils._roles.report.live import Scope
from ...module_utils._roles.site.state import RunState
from ...module_utils._roles.status import judging, metrics, notices, summary, targets
from ...module_utils._store.store import Store
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, run_with_store
from ...module_utils._telemetry.collect import limits_from
from ...module_utils._telemetry.exporters import ANSWER_SECONDS

ARGUMENT_SPEC = {
    "run_directory": {"type": "path"},
    "clusters": {"type": "raw"},
    "registered": {"type": "bool", "default": False},
    "timeout": {"type": "raw", "default": 20},
    "backup_days": {"type": "raw", "default": 7},
    "limited": {"type": "bool", "default": False},
    "ignore": {"type": "raw"},
    "prometheus_file": {"type": "path"},
    "notify_urls": {"type": "raw", "no_log": True},
    "notify_secret": {"type": "str", "no_log": False},
    "notify_on": {"type": "str", "choices": ["critical", "warning"], "default": "warning"},
    **HOST_STORE_OPTIONS,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    ignores, file = judging.read_ignored(items(options.get("ignore"))), _file(options.get("prometheus_file"))
    destinations = notices.destinations(store, options.get("notify_urls"), options.get("notify_secret"))
    judgement, now = _judged(store, options, ignores)
    told = [notices.tell(store, each, judgement, {"critical", options["notify_on"]}) for each in destinations]
    try:
        if file and (options["limited"] or options.get("clusters")) and (others := metrics.others_in(file, judgement)):
            told.append(f"{file} is left as it is, since it also has {some_of(others)}. Name another file for these.")
        elif file and not store.check_mode:
            metrics.write(file, judgement, now)
    except OSError as error:
        problem = f"{file} cannot be written: {error.strerror}"
        told.append(Finding("metrics", problem, "Check status_prometheus_file, and the rights on its folder."))
    findings = [*summary.findings(judgement.results), *(each for each in told if isinstance(each, Finding))]
    lines = [*summary.lines(judgement), *(each for each in told if isinstance(each, str))]
    return Outcome({"status": judgement.results, "lines": lines, "findings": [*map(vars, findings)]})


def _judged(store: Store, options: dict[str, Any], ignores: judging.Ignores) -> tuple[judging.Judgement, datetime]:
    names, timeout, run = items(options.get("clusters")), limits_from(options)["timeout"], options.get("run_directory")
    backup_days = _days(str(options["backup_days"]).strip())
    if run:
        chosen = targets.of_the_run(store, RunState(run), names, timeout, and_others=options["registered"])
    else:
        chosen = targets.of_the_store(store, names)
    fleet = collect.gather(store, chosen, Scope(False, min(timeout, ANSWER_SECONDS), request_seconds=timeout))
    machines = collect.gather_machines(store, fleet, live=True, whole=not names and (not run or options["registered"]))
    newest, now = collect.newest_discovered(store), datetime.now(timezone.utc)
    return judging.judge(fleet, machines, newest, now, backup_days, ignores), now


def _days(text: str) -> float:
    with suppress(InvalidInput):
        if days := duration(text if text[-1:].isalpha() else f"{text}d") / 86400:
            return days
    remedy = "Give a number of days, above 0. To hear of no backup, put no_backup in status_ignore."
    raise InvalidInput(f"status_backup_days is {shown(text)}. {remedy}")


def _file(given: str | None) -> Path | None:
    if not given:
        return None
    if Path(given).is_dir():
        raise InvalidInput(
            f"status_prometheus_file is a folder. Name a file, such as {Path(given, 'accelfleet.prom')}."
        )
    refuse_if_it_would_vanish("The metrics' file", Path(given), "Set status_prometheus_file to a mount that lasts.")
    return Path(given)


if __name__ == "__main__":
    run_with_store(ARGUMENT_SPEC, act)
