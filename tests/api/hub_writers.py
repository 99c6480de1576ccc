"""20 processes that count, take leases and grant GPUs until a file appears. Each logs how every call ended."""

import json
import os
import random
import sys
import time
from itertools import count
from pathlib import Path

from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._store.store import Kind
from ansible_collections.accelfleet.core.plugins.module_utils._store.wrapper import retrying
from ansible_collections.accelfleet.core.plugins.modules import lease, tenant_envelope  # noqa: F401

from tests.fleet import Fleet
from tests.unit.hardware.nodes import A100

PROCESSES = 20
TALLY = Kind("tally")


def add_to_tally(fleet, name):
    """Unlike a module, this would show a write that is repeated."""

    def attempt(store):
        old = store.get(TALLY, "all")
        store.write(TALLY, "all", old, {"names": [*(old.body["names"] if old else ()), name]})

    with fleet.opened() as store:
        retrying(lambda: attempt(store))


def take_lease(fleet, name):
    return [each["name"] for each in fleet.lease(type="boards", owner=name, ttl="1h")["leases"]]


def grant(fleet, name):
    fleet.tenant_envelope(cluster="prod", tenant=name, gpus={A100: 1})


def work(number, fleet, log):
    job = (add_to_tally, take_lease, grant)[number % 3]
    for turn in count():
        if (fleet.folder / "stop").exists():
            return
        note = {"job": job.__name__, "name": f"w{number}-{turn}"}
        try:
            note["got"] = job(fleet, note["name"])
        except FleetError as error:
            note |= {"code": error.code, "msg": str(error), "outcome": error.details.get("outcome")}
        os.write(log, json.dumps(note).encode() + b"\n")
        time.sleep(random.uniform(0, 2))  # Else they leave a small machine no time to start a server.


def main(folder, namespace, kubeconfig):
    fleet = Fleet(Path(folder)).use_hub(namespace, kubeconfig)
    log, children = os.open(fleet.folder / "log", os.O_WRONLY | os.O_APPEND), []
    for number in range(PROCESSES):
        if not (child := os.fork()):
            work(number, fleet, log)
            os._exit(0)
        children.append(child)
    return sum(os.waitpid(child, 0)[1] != 0 for child in children)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
