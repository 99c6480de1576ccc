"""For tasks that can take long: a sign of life meanwhile, and the time for the rollout, which sets slow sites aside.

It also notes which devices a run has changed, since those are verified again.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from typing import Any

from ansible.plugins.action import ActionBase

from . import _progress

_BEAT_SECONDS, _SLOWER_AFTER, _SLOW_BEAT_SECONDS = 15, 120, 60


class Timed(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> Any:
        began, ended = time.monotonic(), threading.Event()
        if not _progress.has_heartbeat():
            threading.Thread(target=self._beat, args=(task_vars["inventory_hostname"], ended), daemon=True).start()
        result: Any = {}
        try:
            result = super().run(tmp, task_vars)
            return result
        finally:
            ended.set()
            self._record(task_vars, time.monotonic() - began, bool(result.get("changed")))

    def _beat(self, host: str, ended: threading.Event) -> None:
        seconds = 0
        while not ended.wait(pause := _BEAT_SECONDS if seconds < _SLOWER_AFTER else _SLOW_BEAT_SECONDS):
            seconds += pause
            _progress.show([f"    {host}: still at it after {seconds} s ({self._task.name or self._task.action})"])

    def _record(self, variables: Mapping[str, Any], seconds: float, changed: bool) -> None:
        if "site_run" not in variables:
            return
        # Here, so that a task outside our roles does not pay for them.
        from ..module_utils._roles.site.rollout import Wait
        from ..module_utils._roles.site.state import RunState

        state, host = RunState(variables["site_run"]["path"]), variables["inventory_hostname"]
        if place := state.places.get(host):
            state.waits[f"{host} {time.monotonic_ns()}"] = Wait(self._task._uuid, place.cluster, seconds)
        if changed and (device := self._task.delegate_to or host) in state.places:
            # By both, since several hosts may work on one device at once.
            state.changes[f"{host} {device}"] = str(device)
