"""The store's file, under real processes and real kills."""

import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._store.store import Kind

from tests.fleet import result_of
from tests.unit.store.backends import all_events

COUNTER = Kind("counter")
# Counts up in a sealed record, and prints each number once it is written.
WRITER = """
import sys
from ansible_collections.accelfleet.core.plugins.module_utils._store.wrapper import retrying
from ansible_collections.accelfleet.core.plugins.module_utils._store.opening import open_store
from ansible_collections.accelfleet.core.plugins.module_utils._store.store import Kind

def count(store):
    old = store.get(Kind("counter"), "a")
    number = old.body["n"] + 1 if old else 1
    return store.write(Kind("counter"), "a", old, {"n": number}, {"n": str(number)})

for _ in range(int(sys.argv[1])):
    with open_store(None) as store:
        print(retrying(lambda: count(store)).body["n"], flush=True)
"""


def writers(number, rounds):
    command = [sys.executable, "-c", WRITER, str(rounds)]
    return [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(number)]


def acknowledged(processes):
    return sorted(int(line) for process in processes for line in process.communicate()[0].split())


def counted(fleet):
    """The count, checked against its sealed copy and the trail."""
    with fleet.opened() as store:
        record = store.get(COUNTER, "a")
        assert store.secrets(record) == {"n": str(record.body["n"])}
        events = [event["after"]["n"] for event in all_events(store.backend) if event["kind"] == "counter"]
    assert events == list(range(1, record.body["n"] + 1))
    return record.body["n"]


def test_twenty_processes_lose_no_update(fleet):
    fleet.fleet_store()
    assert acknowledged(writers(20, 10)) == list(range(1, 201))
    assert counted(fleet) == 200


def test_twenty_modules_at_once_on_no_store_make_one_key_and_keep_every_edit(fleet):
    made = [result_of(process) for process in [fleet.spawn("fleet_store") for _ in range(20)]]
    assert len({(result["store"]["id"], result["store"]["key_generation"]) for result in made}) == 1
    edits = [fleet.spawn("fleet_secret", name="shared", data={f"k{n}": f"value-{n}"}) for n in range(20)]
    assert [result_of(process).get("changed") for process in edits] == [True] * 20
    assert len(fleet.fleet_secret(name="shared")["key_names"]) == 20


def test_of_twenty_devices_that_want_five_addresses_five_get_one(fleet):
    fleet.provider_profile(name="mill", platform="baremetal", region="north", zones=["hall"])
    device = {"provider": "mill", "type": "worker", "username": "ops"}
    racers = [fleet.spawn("device_node", name=f"w{n}", private_ip=f"192.0.2.{n % 5 + 1}", **device) for n in range(20)]
    results = [result_of(process) for process in racers]
    winners = {result["device"]["name"] for result in results if not result.get("failed")}
    assert len(winners) == 5
    assert {result["code"] for result in results if result.get("failed")} == {"invalid_input"}
    assert {device["name"] for device in fleet.device_node_info()["devices"]} == winners


def test_the_store_opens_whole_after_kill_9(fleet):
    fleet.fleet_store()
    chance = random.Random(9)
    for _ in range(8):
        processes = writers(3, 10**6)
        first = int(processes[0].stdout.readline())
        time.sleep(chance.uniform(0.02, 0.2))
        for process in processes:
            process.kill()
        assert counted(fleet) >= max([first, *acknowledged(processes)])
        with closing(sqlite3.connect(fleet.path)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("spoil", "code", "expected"),
    [
        (lambda path: run_sql(path, "PRAGMA user_version = 2"), "refused", "newer release"),
        (lambda path: run_sql(path, "PRAGMA application_id = 7"), "refused", "its header or its schema"),
        (lambda path: path.unlink() or run_sql(path, "CREATE TABLE t (a)"), "invalid_input", "another program's"),
        (lambda path: run_sql(path, "UPDATE records SET content = x'00'"), "refused", "is damaged"),
        (lambda path: path.write_text("name,site\n" * 100), "invalid_input", "not a database"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "refused", "Restore its backup"),
        (lambda path: path.write_bytes(b""), "refused", "the file is empty"),
    ],
)
def test_a_file_that_cannot_be_used_is_explained_and_left_alone(fleet, spoil, code, expected):
    fleet.fleet_store()
    spoil(fleet.path)
    before = fleet.path.read_bytes()
    with pytest.raises(FleetError, match=expected) as caught:
        fleet.provider_profile(name="mill", platform="baremetal", region="north", zones=["hall"])
    assert caught.value.code == code and str(fleet.path) in str(caught.value)
    assert fleet.path.read_bytes() == before
