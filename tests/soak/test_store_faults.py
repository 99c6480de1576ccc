"""Every write of the store's main operations fails in turn, and every byte of a store is changed.

`-s` shows the counts.
"""

import pytest

from tests.api.hub_trials import ON_A_HUB, change_characters, fail_requests
from tests.api.hubs import empty_hub
from tests.fleet import Fleet
from tests.lab.control_plane import ControlPlane
from tests.unit.store.test_failing_writes import fill_disk
from tests.unit.store.trials import OPERATIONS, change_bytes, fail_writes


def shown(title, counts):
    print(f"\n{title}: {counts.total():,} trials. " + "; ".join(f"{it}: {counts[it]:,}" for it in sorted(counts)))
    return counts


@pytest.mark.parametrize("name", OPERATIONS)
def test_every_write(tmp_path, name):
    assert shown(name, fail_writes(tmp_path, name))["full disk: refused, and unchanged"]


@pytest.mark.parametrize("name", OPERATIONS)
def test_every_amount_of_free_space(tmp_path, name):
    assert {"refused, and unchanged", "done"} <= shown(name, fill_disk(tmp_path, name, range(40))).keys()


@pytest.mark.parametrize("half", [0, 1])
def test_every_byte(tmp_path, half):
    assert shown("bytes", change_bytes(tmp_path, pages=slice(half, None, 2)))["refused, and restored"]


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(controllers="") as plane:
        yield plane


@pytest.fixture
def hub(tmp_path, plane):
    with empty_hub(plane) as namespace:
        yield Fleet(tmp_path).use_hub(namespace, plane.kubeconfig), plane, namespace


@pytest.mark.parametrize("name", ON_A_HUB)
def test_every_request_to_a_hub(hub, name):
    assert shown(f"{name}, on a hub", fail_requests(*hub, name))["refused, and unchanged"]


def test_every_object_of_a_hub(hub):
    assert shown("characters, on a hub", change_characters(*hub, sample=2))["refused, and restored"]
