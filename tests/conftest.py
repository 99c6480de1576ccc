import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("lab") and os.geteuid() != 0:
        if os.environ.get("CI"):
            pytest.fail("Under CI nothing is left out, and the lab needs root.", pytrace=False)
        pytest.skip("the lab needs root")


def pytest_terminal_summary(terminalreporter):
    left_out = {report.nodeid.partition("::")[0] for report in terminalreporter.stats.get("skipped", [])}
    if left_out:
        terminalreporter.section("left out")
        terminalreporter.line("Molecule and the lab tests need root. `sudo make test` runs them too:")
        for path in sorted(left_out):
            terminalreporter.line(f"  {path}")
