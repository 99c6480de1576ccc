"""What the in-process tests of the OpenStack adapter share."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.contract import Account
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack import (
    errors,
)
from openstack.config import loader

from tests.clouds.openstack import OPERATOR, FakeOpenStack, flavor, image, named, subnet


@pytest.fixture(name="cloud")
def cloud_fixture(monkeypatch):
    """A fake whose `waits` lists the back-off that the adapter would have slept."""
    # The SDK works out where to look when it is imported, which is before the tests have a home of their own.
    for files in ("CONFIG_FILES", "SECURE_FILES", "VENDOR_FILES"):
        monkeypatch.setattr(loader, files, [])
    with FakeOpenStack() as fake:
        fake.waits = []
        monkeypatch.setattr(errors, "sleep", fake.waits.append)
        yield fake


def account(cloud, **changes):
    return Account(**{"region": "scinet", "zones": ("default",), "credentials": cloud.secret(), **changes})


def furnish(fake):
    """The cloud of `test_openstack_as_it_is`. The real services are filled from it, and have their one T4 in `edge`."""
    fake.microversion = 93
    fake.shortages = {("g1.t4", "nova"), *(("g1.a100", zone) for zone in fake.ZONES)}
    fake.flavors += [
        flavor("g1.vgpu", specs={"resources:VGPU": "1"}),
        flavor("f1.u250", specs={"resources:CUSTOM_U250": "1"}),
        flavor("g0.stale", specs={"pci_passthrough:alias": "k80:1"}),
    ]
    fake.images += [image("uploading", status="queued"), image("wide", min_disk=30)]
    fake.networks += [named("twofold"), named("island"), named("bare"), named("open", port_security_enabled=False)]
    fake.subnets += [
        subnet("outside", "public", "203.0.113.0/24") | {"project_id": OPERATOR},
        subnet("first", "twofold", "10.1.0.0/24"),
        subnet("second", "twofold", "10.1.1.0/24"),
        subnet("island-v4", "island", "10.2.0.0/24"),
        subnet("open-v4", "open", "10.3.0.0/24"),
    ]
    fake.unrouted = {"outside", "island-v4", "open-v4"}
    return fake
