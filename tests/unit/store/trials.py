"""Fails or cuts off the writes of the main operations, and changes a store's bytes. CI runs a sample."""

import base64
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from unittest import mock

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError, WrongMasterKey
from ansible_collections.accelfleet.core.plugins.module_utils._store import audit
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.sqlite import Sqlite
from ansible_collections.accelfleet.core.plugins.module_utils._store.copying import copy_store
from ansible_collections.accelfleet.core.plugins.module_utils._store.faults import Damaged
from ansible_collections.accelfleet.core.plugins.module_utils._store.opening import open_store
from ansible_collections.accelfleet.core.plugins.module_utils._store.store import Kind

from tests.fleet import Fleet
from tests.unit.store.backends import all_events

from .answers import MASTER_KEY, RELEASED
from .failing_disk import Failing, PowerCuts, before_each_write

NEXT_KEY = base64.b64encode(bytes(range(32))).decode()
KINDS = ("catalog", "device", "lease-pool", "profile", "secret")
SITE = "name,site,type,private_ip,username\n" + "".join(f"w{n},yard,worker,192.0.2.{n},ops\n" for n in range(1, 4))
SMALL = {"name": "small", "vcpus": 1, "ram": "2Gi"}


def filled(fleet):
    """A store with a backup, and one change since."""
    fleet.options["master_key"] = MASTER_KEY
    fleet.fleet_secret(name="login", data={"password": "first"})
    fleet.fleet_secret(name="long", data={"text": random.Random(1).randbytes(1800).hex()})
    fleet.provider_profile(name="campus", platform="openstack", region="north", zones=["hall"])
    fleet.provider_catalog(provider="campus", instance_types=[SMALL])
    fleet.provider_profile(name="mill", platform="baremetal", region="north", zones=["hall"])
    fleet.device_node(name="gw", provider="mill", type="worker", private_ip="192.0.2.10", username="ops")
    fleet.lease_pool(type="boards", names=["a", "b"])
    fleet.fleet_store(copy_to=backup_of(fleet))
    fleet.fleet_secret(name="later", data={"a": "b"})
    (fleet.folder / "yard.csv").write_text(SITE)
    return fleet


def backup_of(fleet):
    return str(fleet.folder / "backup.db")


def restore(fleet, **options):
    return fleet.fleet_store(store=backup_of(fleet), copy_to=fleet.options["store"], overwrite=True, **options)


def _of_last_release(fleet):
    shutil.copyfile(RELEASED / "0.4.0.db", fleet.path)


def _cut_in_half(fleet):
    fleet.path.write_bytes(fleet.path.read_bytes()[: fleet.path.stat().st_size // 2])


# Each with what comes before it.
OPERATIONS = {
    "first write": (lambda it: it.path.unlink(), lambda it: it.lease_pool(type="racks", names=["a"])),
    "secret": (None, lambda it: it.fleet_secret(name="login", data={"password": "second" * 1500})),
    "apply": (None, lambda it: it.fleet_apply(src=[str(it.folder / "yard.csv")])),
    "catalog": (None, lambda it: it.provider_catalog(provider="campus", instance_types=[SMALL | {"name": "other"}])),
    "removal": (None, lambda it: it.provider_profile(name="campus", state="absent")),
    "lease": (None, lambda it: it.lease(type="boards", owner="job")),
    "rotation": (None, lambda it: it.fleet_store(rotate_to_key=NEXT_KEY)),
    "backup": (None, lambda it: it.fleet_store(copy_to=backup_of(it))),
    "restore": (None, restore),
    "move": (None, lambda it: it.fleet_store(copy_to=backup_of(it), move=True)),
    "restore over damage": (_cut_in_half, restore),
    "upgrade": (_of_last_release, lambda it: it.fleet_secret(name="new", data={"a": "b"})),
}
# Those of more than one transaction, which can be cut off in between.
IN_STEPS = {"move"}


def contents(location, kubeconfig=None):
    """What users can see of a store, without what differs from run to run. Or the error, if it is refused."""
    for key in (MASTER_KEY, NEXT_KEY):
        try:
            with open_store(location, key, None, kubeconfig) as store:
                records = {(kind, each.name): each for kind in KINDS for each in store.items(Kind(kind))}
                seen = {name: (_timeless(each.body), store.secrets(each)) for name, each in records.items()}
                trail = [(each["action"], each["kind"], each["name"]) for each in all_events(store.backend)]
                return key, seen, sorted(trail)
        except WrongMasterKey:
            continue
        except FleetError as error:
            return type(error)
    raise AssertionError("Neither key opens the store.")


def _timeless(body):
    return body | {"claims": len(body["claims"]), "latest": None} if "claims" in body else body


def state(fleet):
    return contents(fleet.options["store"], fleet.options.get("store_kubeconfig")), contents(backup_of(fleet))


def judged(fleet, operation, old, new, failing):
    """Run it within `failing`. What it says must be true, and running it again must finish it."""
    try:
        with failing:
            result = operation(fleet)
    except (FleetError, OSError) as error:
        said, is_partial = str(error), getattr(error, "details", {}).get("outcome") == "unknown"
    else:
        assert state(fleet) == new
        return "done, with a warning" if any("idying up" in each for each in result["warnings"]) else "done"
    found = state(fleet)
    assert is_partial or found == old, said
    if operation is OPERATIONS["rotation"][1]:
        assert ("Only the key in rotate_to_key" if found[0][0] == NEXT_KEY else "still opens the store") in said
    operation(fleet)
    assert state(fleet) == new
    return "said to be partly stored" if is_partial else "refused, and unchanged"


class Bench:
    """A fleet that can be put back as it was before an operation."""

    def __init__(self, folder, name, work=None):
        self.fleet = filled(Fleet(work or folder / "work"))
        prepare, self.operation = OPERATIONS[name]
        if prepare:
            prepare(self.fleet)
        self._start = shutil.copytree(self.fleet.folder, folder / "start")
        self.old = state(self.fleet)
        cuts = PowerCuts(self.fleet.folder, folder / "cuts")
        with before_each_write(cuts):
            self.operation(self.fleet)
        self.cuts, self.new = cuts.images, state(self.fleet)
        assert self.cuts and self.new != self.old

    def reset(self, image=None):
        for each in self.fleet.folder.iterdir():
            (shutil.rmtree if each.is_dir() else Path.unlink)(each)
        shutil.copytree(image or self._start, self.fleet.folder, dirs_exist_ok=True)


def without_chance():
    """So that each run of an operation has the same writes."""
    return mock.patch.object(audit, "_MERGE_EVERY", 10**12)


def fail_writes(folder, name, sample=None):
    """Counts how the trials ended."""
    with without_chance():
        bench, counts = Bench(folder, name), Counter()
        fleet, writes, chance = bench.fleet, range(len(bench.cuts)), random.Random(name)
        for how in ("full disk", "I/O error", "power cut"):
            for at in chance.sample(writes, sample) if sample else writes:
                bench.reset(bench.cuts[at] if how == "power cut" else None)
                if how != "power cut":
                    failing = before_each_write(Failing(at, for_good=how == "I/O error"))
                    counts[f"{how}: {judged(fleet, bench.operation, bench.old, bench.new, failing)}"] += 1
                    continue
                found = state(fleet)
                assert found in (bench.old, bench.new) or name in IN_STEPS, at
                counts[f"{how}: {'old' if found == bench.old else 'new' if found == bench.new else 'unfinished'}"] += 1
                bench.operation(fleet)
                assert state(fleet) == bench.new, at
    return counts


def change_bytes(folder, sample=None, pages=slice(None), seed=17):
    """One byte at a time. A sample has most of its bytes where the file is not empty.

    A restore takes most of the time. So without a sample it follows a page's first 128 bytes, and every eighth after.
    """
    fleet, chance, counts = filled(Fleet(folder)), random.Random(seed), Counter()
    fleet.fleet_store(copy_to=backup_of(fleet))
    sound, backup = fleet.path.read_bytes(), Path(backup_of(fleet))
    good, expected = backup.read_bytes(), contents(str(fleet.path))
    places = [start + place for start in range(0, len(sound), 4096)[pages] for place in range(4096)]
    if sample:
        used = [place for place in places if sound[place]]
        heads = [place for place in places if place % 4096 < 16]
        places = [each for among in (range(100), heads, used, places) for each in chance.sample(among, sample // 4)]
    for place in places:
        flip = chance.choice([1 << chance.randrange(8), chance.randrange(1, 256)])
        spoilt = sound[:place] + bytes([sound[place] ^ flip]) + sound[place + 1 :]
        fleet.path.write_bytes(spoilt)
        try:
            counts[_after_damage(fleet.path, backup, expected, sample or place % 4096 < 128 or not place % 8)] += 1
            assert backup.read_bytes() == good
        except BaseException as error:
            error.add_note(f"Byte {place} of {fleet.path}, with the bits {flip:#x} changed.")
            raise
    return counts


def _copy(here, there, overwrite):
    with closing(Sqlite(here)) as source, closing(Sqlite(there)) as target:
        return copy_store(source, target, list, move=False, overwrite=overwrite, dry=False)


def _after_damage(path, backup, expected, restoring):
    found = contents(str(path))
    if found == expected:
        with suppress(Damaged):
            assert not _copy(path, backup, overwrite=False).changed
            with open_store(str(path)) as store:
                store.write(Kind("thing"), "new", None, {})
            assert store.warnings == []
            with closing(sqlite3.connect(path)) as database:
                assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            return "of no effect"
    else:
        assert isinstance(found, type) and issubclass(found, Damaged)
    with pytest.raises(Damaged):
        _copy(path, backup, overwrite=False)
    if not restoring:
        return "refused"
    spoilt = path.read_bytes()
    (kept,) = map(Path, _copy(backup, path, overwrite=True).kept)
    assert kept.read_bytes() == spoilt
    kept.unlink()
    key, records, trail = contents(str(path))
    trail.remove(("restored", "store", "store"))
    assert (key, records, trail) == expected
    return "refused, and restored"
