"""Fixtures for the tests that call the AWS adapter in-process."""

import atexit
import functools
from types import SimpleNamespace

import botocore.endpoint
import botocore.session
import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.contract import Account

from tests.clouds.aws import FakeAws
from tests.clouds.aws_moto import Moto

# Each session would read EC2's model anew, which takes longer than most tests do.
_shared_loader = functools.cache(botocore.session.create_loader)


@functools.cache
def shared_moto():
    """One for the whole run. A fixture of session scope would start one for each file that imports it."""
    moto = Moto().__enter__()
    atexit.register(moto.__exit__)
    return moto


@pytest.fixture(name="aws")
def aws_fixture(monkeypatch):
    monkeypatch.setattr(botocore.endpoint, "time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setattr(botocore.session, "create_loader", _shared_loader)
    with FakeAws(shared_moto()) as fake:
        yield fake


def account(fake, **changes):
    settings = {"region": fake.REGION, "zones": fake.ZONES, "credentials": fake.secret(), "endpoints": fake.endpoints}
    return Account(**settings | changes)
