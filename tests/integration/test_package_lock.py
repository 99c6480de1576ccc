"""The roles' way to run dpkg, with the real one on a database of its own."""

import fcntl
import shutil
import subprocess

import pytest
import yaml

from tests.integration.installs import PROGRAMS


@pytest.mark.skipif(not shutil.which("dpkg"), reason="It takes dpkg.")
def test_dpkg_is_tried_again_until_its_lock_is_free(tmp_path):
    (tmp_path / "updates").mkdir()
    (tmp_path / "status").touch()
    dpkg = ["dpkg", f"--admindir={tmp_path}", f"--log={tmp_path}/log", "--force-not-root", "--configure", "--pending"]
    task = {"import_role": {"name": "accelfleet.core.site", "tasks_from": "dpkg.yml"}}
    play = {"hosts": "localhost", "gather_facts": False, "vars": {"site_dpkg_command": dpkg}, "tasks": [task]}
    (tmp_path / "play.yml").write_text(yaml.safe_dump([play]))
    options = {"cwd": tmp_path, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    with (tmp_path / "lock-frontend").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        with subprocess.Popen([PROGRAMS / "ansible-playbook", "play.yml"], **options) as run:
            has_waited = any("RETRYING" in line for line in run.stdout)
            fcntl.lockf(lock, fcntl.LOCK_UN)
            assert (has_waited, "changed=1" in run.stdout.read(), run.wait()) == (True, True, 0)
