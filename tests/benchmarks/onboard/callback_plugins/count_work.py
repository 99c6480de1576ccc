"""Counts a run's tasks, results and remote modules, and writes them to the file that COUNT_WORK_FILE names."""

import json
import multiprocessing
import os
from collections import Counter
from pathlib import Path

from ansible.plugins.action import ActionBase
from ansible.plugins.callback import CallbackBase

_META = ("meta", "ansible.builtin.meta")


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "count_work"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self):
        super().__init__()
        self._tasks = set()
        self._results = 0
        self._items = Counter()
        self._modules = _count_remote_modules()

    def v2_playbook_on_task_start(self, task, is_conditional=False):
        self._tasks.add(task._uuid)
        # A meta task is announced for each host, and has a result only where it is skipped.
        self._results += task.action in _META

    def _on_item(self, result):
        self._items[result._host.name, result._task._uuid] += 1

    def _on_result(self, result, ignore_errors=False):
        if result._task.action not in _META:
            self._results += self._items.pop((result._host.name, result._task._uuid), 1)

    v2_playbook_on_handler_task_start = v2_playbook_on_task_start
    v2_runner_item_on_ok = v2_runner_item_on_failed = v2_runner_item_on_skipped = _on_item
    v2_runner_on_ok = v2_runner_on_failed = v2_runner_on_skipped = v2_runner_on_unreachable = _on_result

    def v2_playbook_on_stats(self, stats):
        counts = {"tasks": len(self._tasks), "results": self._results, "modules": self._modules.value}
        Path(os.environ["COUNT_WORK_FILE"]).write_text(json.dumps(counts | {"changed": sum(stats.changed.values())}))


def _count_remote_modules():
    """No event tells of a module: one task may run none or several. Workers are forked, and so inherit this."""
    count = multiprocessing.get_context("fork").Value("i", 0)
    execute = ActionBase._execute_module

    def counted(action, *arguments, **options):
        if action._connection.transport != "local":
            with count.get_lock():
                count.value += 1
        return execute(action, *arguments, **options)

    ActionBase._execute_module = counted
    return count
