"""Models through real playbooks, with no lab: a kill, a bastion, a bundle, and a real containerd without a kubelet."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.clouds.isolation import isolated
from tests.fleet import Fleet, task
from tests.lab import image
from tests.lab.by_hand import eventually
from tests.lab.machine import SYSTEM_PATH, write
from tests.lab.model_hub import TOKEN, ModelHub
from tests.lab.registry import PULL, PUSH, Registry
from tests.lab.sshd import Sshd, new_key
from tests.unit.hardware.nodes import node
from tests.unit.registry.models.conftest import FILES, MODEL, WEIGHTS, register, safetensors
from tests.unit.registry.models.test_import import DIGEST
from tests.unit.roles.bundle.conftest import STABLE, play, world

__all__ = ["world"]

PLAYBOOK = Path(sys.executable).with_name("ansible-playbook")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="namespaces need root")
CONTAINERD = """\
version = 2
root = "{0}/containerd"
state = "{0}/state"
[grpc]
  address = "{1}"
[plugins."io.containerd.internal.v1.opt"]
  path = "{0}/opt"
[plugins."io.containerd.grpc.v1.cri".cni]
  conf_dir = "{0}/cni"
[plugins."io.containerd.grpc.v1.cri".containerd]
  snapshotter = "native"
"""


@pytest.fixture
def hub():
    with ModelHub() as hub:
        hub.publish(MODEL, FILES, gated=True)
        yield hub


@pytest.fixture
def registry(fleet, tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        register(fleet, registry, node("worker"))
        fleet.fleet_secret(name="hf", data={"token": TOKEN})
        yield registry


def test_progress_shows_and_a_killed_run_goes_on(fleet, hub, registry):
    hub.link.cut_at = 700_000
    tasks = [task("model_import", "done", model=MODEL, cluster="prod", token_secret="hf")]
    file = write(
        fleet.folder / "killed.yml", yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
    )
    environment = isolated(fleet.folder) | {"HF_ENDPOINT": hub.url, "PYTHONUNBUFFERED": "1"}
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([PLAYBOOK, file], env=environment, cwd="/", start_new_session=True, **quiet) as run:
        assert any(f"localhost: Fetching {MODEL}: " in line for line in run.stdout)
        for pid in reversed(family_of(run.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    hub.link.cut_at = None
    results, output = fleet.play(tasks, "-vvv", "--diff", env={"HF_ENDPOINT": hub.url})
    assert results["done"]["digest"] == DIGEST and 0 < results["done"]["downloaded"] < len(WEIGHTS) / 2
    assert TOKEN not in output and PUSH["password"] not in output


def family_of(pid):
    """Ansible's workers have sessions of their own."""
    children = (child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split())
    return [pid, *(each for child in children for each in family_of(int(child)))]


@needs_root
def test_a_delegated_host_fetches_and_pushes(fleet, hub, registry, tmp_path):
    with Sshd(tmp_path / "bastion", new_key(tmp_path / "key")) as sshd:
        login = {
            "ansible_host": sshd.address,
            "ansible_port": sshd.port,
            "ansible_user": "root",
            "ansible_ssh_private_key_file": str(tmp_path / "key"),
            "ansible_ssh_args": f"-F none -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile={tmp_path}/known",
            "ansible_python_interpreter": sys.executable,
        }
        inventory = write(tmp_path / "hosts.yml", yaml.safe_dump({"all": {"hosts": {"bastion": login}}}))
        proxies = {name: value for name, value in isolated(tmp_path).items() if name.endswith("_proxy")}
        there = {"delegate_to": "bastion", "environment": proxies | {"HF_ENDPOINT": hub.url}}
        options = {"model": MODEL, "cluster": "prod", "token_secret": "hf", **fleet.options}
        results, output = fleet.play([task("model_import", "done", **options) | there], "-i", inventory, "-vvv")
    assert results["done"]["digest"] == DIGEST and TOKEN not in output
    assert (tmp_path / "bastion/.cache/accelfleet/models").exists() and not (tmp_path / ".cache/accelfleet").exists()


def test_the_bundle_playbook_gathers_and_pushes_models(world, hub, tmp_path):
    fleet = Fleet(Path(world.env["HOME"]))
    settings = {"bundle_dest": str(tmp_path / "b"), "bundle_architectures": "amd64", "k3s_version": STABLE}
    settings |= {"bundle_models": [{"model": MODEL, "token_secret": "hf"}], "bundle_push_to": "prod"}
    pod = {"containers": [{"name": "a", "image": "accelfleet.invalid/models/acme/tiny-lm@{{ digest }}"}]}
    template = write(
        tmp_path / "a.j2", json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": pod})
    )
    settings |= {"addons_manifests": [{"name": "server", "template": str(template)}], "digest": DIGEST}
    world.env |= {"HF_ENDPOINT": hub.url}
    with Registry(tmp_path) as registry:
        register(fleet, registry)
        fleet.fleet_secret(name="hf", data={"token": TOKEN})
        planned = play(world, "--check", **settings | {"bundle_push_to": ""})
        assert "models/models+acme+tiny-lm@DIGEST.tar" in planned.stdout and hub.downloads() == [], planned.stdout
        run = play(world, "-vvv", **settings)
        assert run.returncode == 0 and TOKEN not in run.stdout, run.stdout
        assert f"as accelfleet.invalid/models/acme/tiny-lm@{DIGEST}" in run.stdout
        assert "prod: 1 of 1 images were pushed" in run.stdout
        assert "changed=0" in play(world, **settings).stdout
        stale = play(world, **settings | {"digest": "sha256:DIGEST"})
        assert stale.returncode and "which is not in this bundle" in stale.stdout, stale.stdout
    assert [each["model"] for each in fleet.model_info()["models"]] == [MODEL]


class Node:
    """The lab's containerd, in namespaces of its own. `k3s ctr` is on the PATH of what `run` starts."""

    def __init__(self, folder):
        self.folder, self.socket, programs = folder, folder / "socket", image.build() / "opt/lab/runtime/usr/bin"
        config = write(folder / "agent/etc/containerd/config.toml", CONTAINERD.format(folder / "agent", self.socket))
        shim = f'#!/bin/sh\nshift; exec {programs}/ctr --address={self.socket} --namespace=k8s.io "$@"\n'
        write(folder / "bin/k3s", shim).chmod(0o755)
        apart = ["unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-ec"]
        start = f"mount -t tmpfs run /run; ip link set lo up; exec {programs}/containerd --config {config}"
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen([*apart, start], env={"PATH": SYSTEM_PATH}, stdout=log, stderr=log)

    def run(self, *command, **options):
        apart = ["unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /usr/local/sbin; exec "$@"', self.folder / "bin"]
        return subprocess.run([*apart, *command], stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)

    def sh(self, line):
        done = self.run("sh", "-ec", line, env={"PATH": SYSTEM_PATH})
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    def checksum(self, name):
        place = self.folder / f"mount-{time.monotonic_ns()}"
        mount = f"mkdir {place}; k3s ctr images mount --snapshotter=native {name} {place} >&2"
        return self.sh(f"{mount}; sha256sum {place}/models/model.safetensors")[0]

    def kubelet_would_find(self, name):
        """By the CRI's ImageStatus, whose request is the name in a message in a message."""
        message = name.encode()
        for _ in range(2):
            size = len(message)
            message = b"\n" + (bytes([size]) if size < 128 else bytes([size & 127 | 128, size >> 7])) + message
        curl = ["curl", "-s", "--http2-prior-knowledge", "--noproxy", "*", "--unix-socket", self.socket]
        curl += [
            "-HContent-Type: application/grpc",
            "--data-binary",
            "@-",
            "http://cri/runtime.v1.ImageService/ImageStatus",
        ]
        sent = b"\0" + len(message).to_bytes(4, "big") + message
        return name.encode() in subprocess.run(curl, input=sent, capture_output=True).stdout


@pytest.fixture
def worker(tmp_path_factory, curl):
    worker = Node(tmp_path_factory.mktemp("k3s"))
    with worker.process:
        try:
            eventually(worker.socket.exists)
            yield worker
        finally:
            worker.process.kill()


@needs_root
def test_the_role_gives_containerd_a_model_once_and_containerd_pulls_the_same(fleet, registry, worker, tmp_path):
    bundle, weights = tmp_path / "bundle", write(tmp_path / "ours/model.safetensors", WEIGHTS)
    known = {"k3s_bundle": str(bundle), "site_run": {"path": str(tmp_path)}, "_site_notes": {}, "_site_cluster": "prod"}
    known |= {"_site_facts": {"k3s": {"joined": True, "data_dir": str(worker.folder), "node_name": "worker"}}}
    roles = [
        {"name": f"accelfleet.core.{role}", "tasks_from": file}
        for role, file in (("preflight", "variables"), ("addons", "models"))
    ]
    tasks = [{"import_role": roles[0] | {"public": True}}, {"include_role": roles[1]}]
    file = write(tmp_path / "node.yml", yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))

    def gather():
        fleet.play([task("bundle_models", dest=str(bundle), models="ours", start=str(tmp_path))])
        return json.loads((bundle / "manifest.json").read_text())["models"]["models/ours"]["image"]

    def give():
        done = worker.run(PLAYBOOK, file, "-e", json.dumps(known), env=isolated(tmp_path), cwd="/")
        assert done.returncode == 0, done.stdout + done.stderr
        return "changed=0" not in done.stdout

    def pinned():
        return worker.sh("""k3s ctr images ls -q 'labels."io.cri-containerd.pinned"==pinned'""")

    first = gather()
    assert not worker.kubelet_would_find(first)
    assert give() and pinned() == [first] and worker.kubelet_would_find(first)
    assert worker.checksum(first) == hashlib.sha256(WEIGHTS).hexdigest()
    assert not list(worker.folder.glob("agent/*.tar"))
    shutil.rmtree(bundle / "models")
    assert not give()

    weights.write_bytes(safetensors(b"newer"))
    second = gather()
    assert give() and pinned() == [second]
    assert {each["image"]: each["nodes"] for each in fleet.model_info()["models"]} == {
        first: ["worker"],
        second: ["worker"],
    }

    weights.write_bytes(safetensors(b"by the registry"))
    pushed = fleet.model_import(model=str(weights.parent), cluster="prod")["image"]
    worker.sh(
        "k3s ctr images pull --snapshotter=native --plain-http -u {username}:{password} ".format_map(PULL) + pushed
    )
    assert worker.checksum(pushed) == hashlib.sha256(weights.read_bytes()).hexdigest()
