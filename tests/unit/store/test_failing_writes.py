"""A disk that fails, fills up or loses power. tests/soak/test_store_faults.py tries every write."""

import os
import subprocess
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends import sqlite, sqlite_files
from ansible_collections.accelfleet.core.plugins.module_utils._store.store import Kind

from .failing_disk import Failing, before_each_write
from .trials import OPERATIONS, Bench, fail_writes, judged, restore, state, without_chance

THING = Kind("thing")


@pytest.mark.parametrize("name", OPERATIONS)
def test_after_a_write_that_fails_the_store_is_as_the_task_said(tmp_path, name):
    assert fail_writes(tmp_path, name, sample=1).total() == 3


@contextmanager
def small_disk(folder):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("Mounting a tmpfs needs root.")
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def fill_disk(folder, name, free_pages):
    """Counts how the operation ended with each of so many pages free."""
    counts = Counter()

    @contextmanager
    def leaving(pages):
        (disk / "filler").write_bytes(bytes((os.statvfs(disk).f_bavail - pages) * os.statvfs(disk).f_frsize))
        try:
            yield
        finally:
            (disk / "filler").unlink()

    with small_disk(folder / "disk") as disk, without_chance():
        bench = Bench(folder, name, disk / "work")
        for pages in free_pages:
            bench.reset()
            counts[judged(bench.fleet, bench.operation, bench.old, bench.new, leaving(pages))] += 1
    return counts


@pytest.mark.parametrize("name", ["rotation", "lease"])
def test_on_a_disk_that_is_really_full_refused_means_unchanged(tmp_path, name):
    assert {"refused, and unchanged", "done"} <= fill_disk(tmp_path, name, [0, 5, 6, 7, 8, 40]).keys()


@pytest.mark.parametrize("in_bulk", [False, True])
def test_a_failure_after_a_first_write_says_so_unless_that_is_taken_back(fleet, in_bulk):
    fleet.fleet_store()
    with pytest.raises(FleetError) as caught, ExitStack() as disk, fleet.opened() as store:
        with store.bulk() if in_bulk else nullcontext():
            store.write(THING, "a", None, {"n": 1})
            disk.enter_context(before_each_write(Failing(0, for_good=True)))
            store.write(THING, "b", None, {"n": 2})
        raise AssertionError("The write did not fail.")
    said = caught.value.code, "of the change is stored" in str(caught.value), list(fleet.records())
    assert said == (("refused", False, []) if in_bulk else ("unreachable", True, [("thing", "a")]))


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(bytes(100) + path.read_bytes()[100:])])
def test_the_journal_of_the_old_file_is_not_played_into_a_restored_one(tmp_path, spoil):
    bench = Bench(tmp_path, "lease")
    bench.reset(bench.cuts[-1])
    assert Path(f"{bench.fleet.path}-journal").exists()
    spoil(bench.fleet.path)
    restore(bench.fleet)
    assert state(bench.fleet)[0][1] == bench.old[1][1] and not bench.fleet.fleet_store()["changed"]


def test_a_lock_that_is_held_too_long_fails_a_change_and_only_warns_after_it(fleet, monkeypatch):
    monkeypatch.setattr(sqlite, "_LOCK_WAIT_SECONDS", 0)
    fleet.fleet_store()
    with closing(sqlite_files.connect(fleet.path)) as other:
        with fleet.opened() as store:
            store.write(THING, "a", None, {})
            other.execute("BEGIN IMMEDIATE")
        assert "The change is stored" in store.warnings[0]
        assert "End that" in fleet.refusal("lease_pool", "timeout", type="boards", names=["a"])
    assert fleet.lease_pool(type="boards", names=["a"])["changed"]
