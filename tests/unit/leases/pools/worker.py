"""50 processes that take turns on a pool, some of which are killed. Each writes what it saw to a log, line by line."""

import json
import os
import random
import signal
import sys
import time
from pathlib import Path

from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import LeaseLost
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools import leasing
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub import Hub
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.sqlite import Sqlite
from ansible_collections.accelfleet.core.plugins.module_utils._store.opening import open_store

PROCESSES, ROUNDS, TTL = 50, 2, 3


def work(number, path, log):
    def note(**fields):
        os.write(log, json.dumps({"worker": number, **fields}).encode() + b"\n")

    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    backend_type = Hub if "://" in path else Sqlite

    def noting(backend, old, content, replace=backend_type.replace):
        stored = replace(backend, old, content)
        note(revision=int(stored.revision), pool=content["body"])
        if number % 10 == 1 and any(row[1] == f"{number}-1" and not row[-1] for row in content["body"]["claims"]):
            note(died="waiting")
            die()
        return stored

    backend_type.replace = noting
    source = random.Random(number)
    if number % 10 == 2:
        signal.signal(signal.SIGALRM, die)
        signal.setitimer(signal.ITIMER_REAL, source.uniform(0.05, 1.5))
    with open_store(path, None, None) as store:
        for turn in range(ROUNDS):
            who = "boards", str(number), f"{number}-{turn}"
            lease = leasing.acquire(store, *who, ttl=TTL, wait=240)
            note(request=lease.request, name=lease.names[0], start=time.time(), end=lease.expires)
            if number % 10 == 3 and turn:
                note(died="holding")
                die()
            time.sleep(source.uniform(0.02, 0.06))
            note(request=lease.request, end=min(time.time(), lease.expires))
            try:
                leasing.release(store, *who)
            except LeaseLost:
                note(late=time.time() - lease.expires)
    note(finished=True)


def main(path, log_path):
    log = os.open(log_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    children = []
    for number in range(PROCESSES):
        if not (child := os.fork()):
            work(number, path, log)
            os._exit(0)
        children.append(child)
    return [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children]


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], Path(sys.argv[2]))))
