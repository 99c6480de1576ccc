"""The trials of tests/unit/store/trials.py on a hub: each write request is refused, and objects' text is changed."""

import random
from collections import Counter
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub import Hub
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub_objects import (
    CHECKSUM_ANNOTATION,
    KIND_LABEL,
    NAME_ANNOTATION,
    RESOURCES,
)
from ansible_collections.accelfleet.core.plugins.module_utils._store.faults import Damaged

from tests.unit.store.trials import OPERATIONS, backup_of, filled, judged, restore, state, without_chance

from .hubs import objects_path

ON_A_HUB = ("secret", "apply", "catalog", "removal", "lease", "rotation", "restore")
_NO_SPACE = SimpleNamespace(status=422, data=b'{"message": "the hub takes no more"}')


def _resetting(hub):
    """A function that puts the hub back as it is now."""
    start = {(each.kind, each.name): each.content for each in hub.snapshot([])}

    def reset():
        found = {(each.kind, each.name): each for each in hub.snapshot([])}
        for key in found.keys() | start.keys():
            if key not in start:
                hub.delete(found[key])
            elif key not in found:
                hub.create(*key, start[key])
            elif found[key].content != start[key]:
                hub.replace(found[key], start[key])

    return reset


@contextmanager
def _refusing(first):
    """From that write on. To the store it is also a run that is cut off there. Yields the count of writes."""
    writes, send = count(), Client._send

    def refusing(client, method, path, *rest):
        is_write = method != "GET" and path.startswith("/apis/accelfleet.io/")
        return _NO_SPACE if is_write and next(writes) >= first else send(client, method, path, *rest)

    with mock.patch.object(Client, "_send", refusing):
        yield writes


def fail_requests(fleet, plane, namespace, name, places=None):
    """Counts how the trials ended."""
    operation, counts = OPERATIONS[name][1], Counter()
    with without_chance():
        old, reset = state(filled(fleet)), _resetting(Hub(plane.admin, namespace))
        with _refusing(10**6) as writes:
            operation(fleet)
        new = state(fleet)
        for at in places or range(next(writes)):
            reset()
            counts[judged(fleet, operation, old, new, _refusing(at))] += 1
    return counts


def change_characters(fleet, plane, namespace, sample):
    """So many in each field that makes an object a record. With a sample of 1, each field is changed in one object."""
    chance, counts = random.Random(17), Counter()
    filled(fleet).fleet_store(copy_to=backup_of(fleet))
    backup = Path(backup_of(fleet))
    good, expected = backup.read_bytes(), state(fleet)[0][:2]
    paths = [objects_path(namespace, each.plural) for each in RESOURCES]
    objects = [f"{path}/{each['metadata']['name']}" for path in paths for each in plane.admin.items(path)]
    fields = [
        ("spec", "content"),
        ("metadata", "labels", KIND_LABEL),
        ("metadata", "annotations", NAME_ANNOTATION),
        ("metadata", "annotations", CHECKSUM_ANNOTATION),
    ]
    for field in fields:
        for path in objects * sample if sample > 1 else [chance.choice([it for it in objects if "audit" not in it])]:
            value = plane.admin.get(path)
            for step in field:
                value = value[step]
            place = chance.randrange(len(value))
            patch = value[:place] + chance.choice("abc012".replace(value[place], "")) + value[place + 1 :]
            for step in reversed(field):
                patch = {step: patch}
            plane.admin.merge_patch(path, patch)
            assert state(fleet)[0] is Damaged, (path, patch)
            with pytest.raises(Damaged):
                fleet.fleet_store(copy_to=str(backup))
            assert backup.read_bytes() == good
            assert len(restore(fleet)["kept"]) == 1 and state(fleet)[0][:2] == expected
            counts["refused, and restored"] += 1
    return counts
