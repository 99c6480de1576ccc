"""What is said of a system on which no module runs, and how long a silent host is tried."""

import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site import survey, systems
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.failures import Failure
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.state import Place, Unread

SYNTAX = "MODULE FAILURE SyntaxError: future feature annotations is not defined"
TOO_OLD = "ansible-core requires a minimum of Python version 3.9. Current version: 3.8.10"
TIMEOUT = "Timeout (12s) waiting for privilege escalation prompt: "
OLD = "python /usr/bin/python3 Python 3.6.9\r\n"
FOCAL = "jetson\npython /usr/bin/python3 Python 3.8.10\n"


@pytest.mark.parametrize(
    ("probed", "said", "core", "expected"),
    [
        (f"jetson\r\n{OLD}", SYNTAX, 19, "Linux 1 has Python 3.6, and 3.8 or later is needed. Flash JetPack 5"),
        (OLD, SYNTAX, 20, "has Python 3.6, and 3.9 or later is needed. Install Python 3.9"),
        (FOCAL, TOO_OLD, 20, "Run with ansible-core 2.19"),
        (f"{OLD}python /usr/bin/python3.12 Python 3.12.1\n", SYNTAX, 19, "interpreter to /usr/bin/python3.12."),
        ("", "The module interpreter '/usr/bin/python3' was not found.", 19, "has no Python 3. Install python3."),
        ("program sudo\nprogram sudo.ws\n", TIMEOUT, 19, "Set ansible_become_exe to sudo.ws"),
        (FOCAL, "/bin/sh: 1: sudo: not found", 19, "Linux 1 has no sudo"),
    ],
)
def test_what_is_too_old_or_missing_is_named(probed, said, core, expected):
    (finding,) = systems.check(f'system "Linux 1"\r\n{probed}', said, (2, core))
    assert (systems.may_explain(said), expected in str(finding)) == (True, True)


def test_other_failures_stand_as_they_are():
    assert not systems.may_explain("Missing sudo password")
    assert systems.check("system Debian\nprogram sudo\n", TIMEOUT, (2, 19)) == []
    assert systems.check("", SYNTAX, (2, 19)) == []


def test_a_plain_shell_runs_the_probe():
    done = subprocess.run(["/bin/sh", "-c", systems.PROBE], capture_output=True, text=True, check=True)
    assert (done.stdout.startswith("system "), done.stderr) == (True, "")


@pytest.mark.parametrize(
    ("age", "silent", "seconds"),
    [(None, True, 20), (None, False, 0), (30, False, 300), (700, True, 20), (30, True, 300)],
)
def test_a_new_cloud_machine_is_waited_for_and_any_silent_host_if_asked(age, silent, seconds):
    launched = age and (datetime.now(UTC) - timedelta(seconds=age)).isoformat()
    place = Place("c", "agent", ["s"], "n", True, None, launched)
    unread = Unread("", None if silent else Failure("Missing sudo password", "refused"))
    assert survey.seconds_to_try(place, unread, 20, 300) == seconds
