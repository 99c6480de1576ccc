"""The bundle playbook's other ways, on loopback: devices that do not answer, a kill, and a push."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import yaml

from tests.fleet import Fleet
from tests.lab.control_plane import free_ports
from tests.lab.machine import write
from tests.lab.registry import PUSH, Registry
from tests.unit.roles.bundle.conftest import OLD, PLUGIN, gathered, play, world
from tests.unit.roles.bundle.test_bundle import store_registry

__all__ = ["gathered", "world"]


def test_an_inventory_whose_devices_do_not_answer_still_gives_its_variables(world, tmp_path):
    host = {"ansible_host": "127.0.0.1", "ansible_port": free_ports(1)[0]}
    groups = {
        "k3s_servers": {"hosts": {"gw": host}, "vars": {"k3s_version": OLD}},
        "k3s_agents": {"hosts": {"a": host}},
    }
    inventory = write(tmp_path / "hosts.yml", yaml.safe_dump(groups))
    refused = play(world, "-i", inventory, bundle_dest=str(tmp_path / "b"))
    assert refused.returncode and "Set bundle_architectures" in refused.stdout, refused.stdout
    run = play(world, "-i", inventory, bundle_dest=str(tmp_path / "b"), bundle_architectures="arm64")
    assert run.returncode == 0, run.stdout
    assert "gw: not asked: unreachable" in run.stdout and f"K3s {OLD} for arm64" in run.stdout


def test_a_k3s_ansible_inventory_gives_its_variables_too(world, tmp_path):
    text = f"[server]\ngw\n[agent]\na\n[k3s_cluster:children]\nserver\nagent\n[k3s_cluster:vars]\nk3s_version={OLD}\n"
    settings = {"bundle_dest": str(tmp_path / "b"), "bundle_architectures": "arm64", "bundle_ask_devices": False}
    run = play(world, "-i", write(tmp_path / "hosts.ini", text), **settings)
    assert run.returncode == 0 and f"K3s {OLD} for arm64" in run.stdout, run.stdout


def test_a_misspelt_variable_stops_it_before_it_gathers(world, tmp_path):
    run = play(world, bundle_dest=str(tmp_path / "b"), bundle_architectures="arm64", bundle_system="ubuntu2404")
    assert run.returncode and "Did you mean bundle_systems?" in run.stdout, run.stdout
    assert not (tmp_path / "b").exists()


def test_a_killed_run_keeps_what_it_had(world, tmp_path):
    settings = {"bundle_dest": str(tmp_path), "bundle_architectures": "amd64,arm64", "bundle_accelerators": "nvidia"}
    command = [Path(sys.executable).with_name("ansible-playbook"), "accelfleet.core.bundle", "-e"]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen([*command, json.dumps(world.variables | settings)], env=world.env, **quiet) as process:
        while not (tmp_path / "images").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
    had = {path: path.stat().st_mtime_ns for path in tmp_path.glob("[chk]*/**/*.*") if path.is_file()}
    run = play(world, **settings)
    assert run.returncode == 0, run.stdout
    assert had and had == {path: path.stat().st_mtime_ns for path in had}
    assert f"image {PLUGIN} for amd64, arm64" in run.stdout
    assert "Files fetched: 0. Files removed: 0." in play(world, **settings).stdout


def test_the_far_side_pushes_without_gathering(world, gathered, tmp_path):
    with Registry(tmp_path, tls=True) as registry:
        store_registry(Fleet(Path(world.env["HOME"])), registry, {"push_password": PUSH["password"]})
        asked = len(world.server.requests)
        run = play(world, "-vvv", bundle_dest="bundle", bundle_gather="false", bundle_push_to="prod")
    assert run.returncode == 0, run.stdout
    assert "prod: 5 of 5 images were pushed" in run.stdout and PUSH["password"] not in run.stdout
    assert len(world.server.requests) == asked
