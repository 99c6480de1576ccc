"""The hub at full size, and the races that take too long for every run."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.model import Catalog, Discovered
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import Offering
from ansible_collections.accelfleet.core.plugins.module_utils._providers.records import CATALOG, catalog_body

from tests.api.hubs import empty_hub
from tests.api.logins import login
from tests.api.test_hub_outage import write_through_outages
from tests.lab.control_plane import ControlPlane
from tests.unit.hardware.nodes import gpu_node
from tests.unit.leases.pools import test_races


@pytest.fixture(scope="module")
def control_plane():
    with ControlPlane(controllers="") as plane:
        yield plane


@pytest.fixture
def on_hub(fleet, control_plane):
    with empty_hub(control_plane) as namespace:
        fleet.use_hub(namespace, control_plane.kubeconfig).fleet_store()
        yield fleet


@contextmanager
def reading(read):
    """The list of what a reader sees, from before the block until after it."""
    seen, done = [read()], threading.Event()

    def again_and_again():
        while not done.wait(0.2):
            seen.append(read())

    with ThreadPoolExecutor(1) as threads:
        reader = threads.submit(again_and_again)
        try:
            yield seen
        finally:
            done.set()
        reader.result()
    seen.append(read())


def parts_in(fleet):
    with fleet.opened() as store:
        return len(store.backend.names("part"))


def test_three_outages_under_twenty_writers(fleet, control_plane):
    try:
        print(write_through_outages(fleet, control_plane, outages=3, calls_between=40, resources=32))
    finally:
        control_plane.remove_nodes()


def test_fifty_processes_share_five_leases(on_hub):
    test_races.test_fifty_processes_some_of_them_killed_share_five_resources_in_order(on_hub)


def test_a_reader_never_sees_half_of_a_large_catalog(on_hub):
    def write(edition):
        names = (f"{edition}.{random.randbytes(24).hex()}" for _ in range(60_000))
        offerings = tuple(Offering(name=name, zone="hall", vcpus=8, memory_mib=1024) for name in names)
        body = catalog_body(Catalog(Discovered("2026-01-01T00:00:00+00:00", {}, offerings, ())))
        with on_hub.opened() as store:
            store.write(CATALOG, "campus", store.get(CATALOG, "campus"), body)

    def read():
        with on_hub.opened() as store:
            offerings = store.get(CATALOG, "campus").body["discovered"]["offerings"]
        return len(offerings), *{each["name"][0] for each in offerings}

    write(0)
    with reading(read) as seen:
        for edition in (1, 2, 3):
            write(edition)
    assert {(60_000, "0"), (60_000, "3")} <= set(seen) <= {(60_000, edition) for edition in "0123"}
    assert parts_in(on_hub) == 4
    print(f"{len(seen)} readings")


def test_a_reader_never_sees_half_of_a_discovery_of_5000_nodes(on_hub, control_plane):
    def add(number):
        # Labels of its own, so that the nodes need several parts.
        labels = {f"example.com/serial-{each}": random.randbytes(30).hex() for each in range(4)}
        control_plane.add_nodes(gpu_node(f"node-{number:04}", labels=labels))

    add(0)
    on_hub.cluster(name="large", **login(control_plane, "discovery"))
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add, range(1, 5000)))
    with reading(lambda: len(on_hub.cluster_node_info()["nodes"])) as seen:
        assert on_hub.cluster_discovery()["clusters"][0]["gpu_cards"] == 40_000
    assert set(seen) == {1, 5000} and parts_in(on_hub) > 1
    print(f"{len(seen)} readings, {parts_in(on_hub)} parts")
