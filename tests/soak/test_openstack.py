"""Debian's real Keystone, Glance, Placement, Nova, Neutron and Cinder, under the checks that the fake must pass."""

import os

import pytest

from tests.clouds.openstack import FakeOpenStack, id_of
from tests.clouds.openstack_client import Client
from tests.clouds.openstack_fixtures import furnish
from tests.fleet import task
from tests.lab.openstack.cloud import RealOpenStack
from tests.lab.openstack.services import Services
from tests.unit.providers.clouds.test_openstack_as_it_is import *  # noqa: F403
from tests.unit.providers.clouds.test_openstack_as_it_is import ABSENT, SMALL, failure, server_with, servers, until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="the services' namespaces need root")


@pytest.fixture(scope="module")
def openstack(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("openstack")) as services, FakeOpenStack() as plan:
        yield RealOpenStack(services, furnish(plan))


def test_a_playbook_makes_a_gpu_node_on_a_volume_that_goes_with_it(campus, api):
    node = {"name": "n1", "provider": "campus", "gpu_model": "T4", "zone": "edge"}
    results, _ = campus.play([task("cloud_node", "made", **node), task("cloud_node", "again", **node)])
    assert (results["made"]["changed"], results["again"]["changed"]) == (True, False)
    (volume,) = api.listed("volumev3/volumes/detail")
    assert (volume["size"], volume["attachments"][0]["server_id"]) == (100, results["made"]["device"]["instance_id"])
    campus.cloud_node(**ABSENT)
    until(lambda: not api.listed("volumev3/volumes"))


def test_cinders_quota_names_the_root_disk(campus):
    assert "Lower `root_disk`" in failure(campus, "refused", **SMALL, root_disk=2000)


def shape(value, place=""):
    """The type at each place in a reply. Null says nothing, and metadata and addresses have free keys."""
    if isinstance(value, list):
        return {each for item in value for each in shape(item, f"{place}[]")}
    if not isinstance(value, dict):
        return set() if value is None else {(place, type(value).__name__)}
    free = place.endswith(("metadata", "addresses", "extra_specs"))
    return {each for key, item in value.items() for each in shape(item, f"{place}.{'*' if free else key}")}


def shapes_of(api):
    made = server_with(api, metadata={"a": "b"}, key_name="fleet").json()["server"]["id"]
    until(lambda: servers(api)[0]["status"] == "ACTIVE")
    (port,) = (each["id"] for each in api.listed("network/ports") if each["device_id"] == made)
    wish = {"floatingip": {"floating_network_id": api.id_of("networks", "public"), "port_id": port}}
    floating = api("POST network/floatingips", wish)["floatingip"]["id"]
    lists = [f"network/{kind}" for kind in ("networks", "subnets", "security-groups", "ports", "floatingips")]
    replies = {path: api.listed(path) for path in ("compute/servers/detail", "compute/flavors/detail", *lists)}
    for path in ("compute/limits", "compute/os-availability-zone", "compute/os-keypairs/fleet"):
        replies[path] = api(f"GET {path}")
    replies["image"] = api(f"GET image/images/{id_of('Ubuntu 24.04')}")
    replies["server before 2.47"] = api(f"GET compute/servers/{made}", microversion="2.46")
    api(f"DELETE network/floatingips/{floating}")
    api(f"DELETE compute/servers/{made}")
    until(lambda: not servers(api))
    return shape(replies)


def test_the_fake_gives_no_field_that_the_services_lack(api):
    with FakeOpenStack() as fake:
        invented = shapes_of(Client(**furnish(fake).secret())) - shapes_of(api)
    assert invented == set()
