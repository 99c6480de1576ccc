"""What the in-process tests of the OpenStack adapter share."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.contract import Account
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack import (
    errors,
)
from openstack.config import loader

from tests.clouds.openstack import FakeOpenStack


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
