"""Many processes on one pool."""

import json
import os
import signal
import subprocess
import sys
from collections import defaultdict
from itertools import pairwise

from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll

from tests.fleet import REPOSITORY


def test_fifty_processes_some_of_them_killed_share_five_resources_in_order(fleet):
    fleet.lease_pool(type="boards", names=list("abcde"))
    command = [
        sys.executable,
        "-m",
        "tests.unit.leases.pools.worker",
        fleet.options["store"],
        log := fleet.folder / "log",
    ]
    run = subprocess.run(
        command, cwd=REPOSITORY, env=os.environ | fleet.environment, capture_output=True, text=True, check=True
    )
    notes = [json.loads(line) for line in log.read_text().splitlines()]
    assert set(json.loads(run.stdout)) == {0, -signal.SIGKILL}, run.stderr
    assert {note["died"] for note in notes if "died" in note} == {"waiting", "holding"}
    assert {note["worker"] for note in notes if "finished" in note} >= {n for n in range(50) if n % 10 not in (1, 2, 3)}
    # On a slow machine a lease may run out, but nobody loses one early.
    assert all(note["late"] > -0.001 for note in notes if "late" in note)

    spans, by_name = defaultdict(dict), defaultdict(list)
    for note in (note for note in notes if "request" in note):
        spans[note["request"]] |= note
    for span in sorted(spans.values(), key=lambda span: span["start"]):
        by_name[span["name"]] += [span] * (span["start"] < span["end"])
    assert by_name.keys() == set("abcde")
    assert all(one["end"] <= then["start"] + 0.001 for each in by_name.values() for one, then in pairwise(each))

    pools = [note["pool"] for note in notes if "pool" in note]
    for pool in pools:
        ids, held = [row[0] for row in pool["claims"]], [row[-1] for row in pool["claims"]]
        assert sorted([*pool["free"], *(number for each in held for number in each)]) == list(range(5))
        assert ids == sorted(ids) and list(map(bool, held)) == sorted(map(bool, held), reverse=True)
    # Several waited at once, so there was an order to keep. How many depends on how fast the machine starts them.
    assert max(len(pool["claims"]) for pool in pools) >= 5 + 3

    def left():
        (pool,) = fleet.lease_info()["pools"]
        return pool["free"], pool["waiting"]

    assert poll(left, (5, 0).__eq__, 30, 0.2) == (5, 0)
