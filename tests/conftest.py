import os
from unittest import mock

import pytest
from hypothesis import settings

from tests.clouds.isolation import isolated
from tests.fleet import Fleet
from tests.lab.machine import require_programs

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture
def fleet(tmp_path):
    """A home directory of its own, in which no real store, key or cloud can be found."""
    with mock.patch.dict(os.environ, isolated(tmp_path), clear=True):
        yield Fleet(tmp_path)


@pytest.fixture(scope="session")
def curl():
    require_programs("curl")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The two long groups start first, on a worker each. The other files go to whichever worker is free."""
    items.sort(key=lambda item: {"lab": 0, "api": 1}.get(_group(item), 2))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))


def _group(item):
    """There is room for one lab, and the API tests share one control plane."""
    if item.get_closest_marker("lab"):
        return "lab"
    return "api" if item.nodeid.startswith("tests/api/") else item.path.stem


def pytest_runtest_setup(item):
    if item.get_closest_marker("lab") and os.geteuid() != 0:
        if os.environ.get("CI"):
            pytest.fail("Under CI nothing is left out, and the lab needs root.", pytrace=False)
        pytest.skip("the lab needs root")


def pytest_terminal_summary(terminalreporter):
    left_out = {report.nodeid.partition("::")[0] for report in terminalreporter.stats.get("skipped", [])}
    if left_out:
        terminalreporter.section("left out")
        terminalreporter.line(
            "Molecule and the lab tests need root, and the browser tests Chromium. `sudo make test` runs them too:"
        )
        for path in sorted(left_out):
            terminalreporter.line(f"  {path}")
