"""Runs playbooks as a user would, and awx_setup against the stand-in."""

import base64
import json
import re
import subprocess
import sys
from pathlib import Path

import pyrage
import pytest
import yaml

from tests.clouds.isolation import isolated
from tests.fleet import REPOSITORY

from .stand_in import TOKEN, StandInAwx

GIT_URL = "https://git.example/accelfleet.git"
MASTER_KEY = base64.b64encode(bytes(range(32))).decode()
BACKUP_KEY = pyrage.x25519.Identity.generate()
HUB_TOKEN = "the-hubs-secret-token"


def kubeconfig(cluster=None, user=None, **rest):
    return yaml.safe_dump(
        {
            "clusters": [{"name": "hub", "cluster": {"server": "https://hub.example"} | (cluster or {})}],
            "users": [{"name": "jobs", "user": user or {"token": HUB_TOKEN}}],
            "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": "jobs"}}],
            "current-context": "hub",
        }
        | rest
    )


def play(home, playbook, variables, *arguments, environment=None):
    command = [Path(sys.executable).with_name("ansible-playbook"), f"accelfleet.core.{playbook}", *arguments]
    return subprocess.run(
        [*command, "-e", json.dumps(variables)],
        env=isolated(home) | {"ANSIBLE_PIPELINING": "true", "ANSIBLE_SHOW_CUSTOM_STATS": "true"} | (environment or {}),
        cwd=home,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def published(run):
    return json.loads(run.stdout.rpartition("RUN:")[2])


class Setup:
    def __init__(self, awx, home):
        self.awx, self.home = awx, home
        self.environment = {"CONTROLLER_HOST": awx.url, "CONTROLLER_OAUTH_TOKEN": TOKEN}
        # A loaded machine can keep the stand-in from answering within the modules' usual 10 s.
        self.environment["CONTROLLER_REQUEST_TIMEOUT"] = "120"
        self.variables = {
            "project_url": GIT_URL,
            "image": "registry.example/accelfleet:1",
            "store": "kubernetes://fleet",
            "store_kubeconfig": "hub.yaml",
            "check_hub": False,
            "master_key_file": "~/master.key",
        }
        (home / "hub.yaml").write_text(kubeconfig())
        (home / ".config/accelfleet").mkdir(parents=True)
        (home / ".config/accelfleet/backup.key").write_text(f"# public key: {BACKUP_KEY.to_public()}\n{BACKUP_KEY}\n")
        (home / "master.key").write_text(f"# Of the hub\n{MASTER_KEY}\n")

    def run(self, *arguments, succeeds=True, **variables):
        """Returns how many tasks changed something, and the output with its lines joined."""
        given = {f"awx_{name}": value for name, value in (self.variables | variables).items()}
        run = play(self.home, "awx_setup", given, *arguments, environment=self.environment)
        output = " ".join((run.stdout + run.stderr).split())
        assert (run.returncode == 0) == succeeds, output[-6000:]
        assert [secret for secret in (MASTER_KEY, HUB_TOKEN, TOKEN, str(BACKUP_KEY)) if secret in output] == []
        return int(re.search(r" changed=(\d+) ", output)[1]), output

    def refusal(self, **variables):
        """The output of a run that must fail before it writes."""
        _, output = self.run(succeeds=False, **variables)
        assert self.awx.writes() == []
        return output


@pytest.fixture(name="setup")
def setup_fixture(tmp_path):
    pytest.importorskip("ansible_collections.awx.awx", reason="the package ansible has awx.awx only up to version 13")
    with StandInAwx({GIT_URL: REPOSITORY}) as awx:
        yield Setup(awx, tmp_path)
