"""Small sites for the tests to write and load."""

import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._input.locations import Findings
from ansible_collections.accelfleet.core.plugins.module_utils._manifests.devices_source import load_members
from ansible_collections.accelfleet.core.plugins.module_utils._providers.devices.hosts import host_variables

REPOSITORY = Path(__file__).parents[4]
KEY_BODY = base64.b64encode(b"only a stand-in for a private key, long enough to fill two lines").decode()
KEY = "-----BEGIN {0}-----\n{1}\n{2}\n-----END {0}-----\n".format("OPENSSH PRIVATE KEY", KEY_BODY[:64], KEY_BODY[64:])
HOST_KEY = "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(range(32))).decode()


def bare_profile(**fields):
    zones = [{"name": "hall", "defaultZone": True}, {"name": "yard"}]
    return {"platform": "baremetal", "region": "north", "zones": zones, **fields}


def profile(name="mill", **fields):
    return {"kind": "ProviderProfile", "metadata": {"name": name}, "spec": bare_profile(**fields)}


def worker(name="w1", ip="192.0.2.11", site="mill", settings=None, key=None, labels=None, **fields):
    auth = {"username": "ops", **({"privateKeySecretRef": {"name": key, "key": "id"}} if key else {})}
    annotations = {f"accelfleet.io/{setting}": value for setting, value in (settings or {}).items()}
    return {
        "apiVersion": "core.skycluster.io/v1alpha1",
        "kind": "DeviceNode",
        "metadata": {"name": name, "annotations": annotations, "labels": labels},
        "spec": {"providerRef": site, "deviceSpec": {"type": "worker", "privateIp": ip, "auth": auth, **fields}},
    }


def gateway(name="gw", ip="192.0.2.1", **fields):
    return worker(name, ip, **{"type": "gateway", "publicIp": "203.0.113.1", **fields})


def secret(name="login", **fields):
    return {"kind": "Secret", "metadata": {"name": name}, **(fields or {"stringData": {"id": KEY}})}


def write(folder, files):
    """`files` maps paths to bytes, text or a list of documents; a bare list goes to site.yaml."""
    for name, content in (files if isinstance(files, dict) else {"site.yaml": files}).items():
        text = yaml.safe_dump_all(content) if isinstance(content, list) else content
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


def load(folder, files, manifests=(".",), **options):
    write(folder, files)
    findings = Findings()
    members = load_members(folder / "test.devices.yml", manifests, findings, **options)
    return {member.device.name: host_variables(member) for member in members}, findings


def hosts_of(folder, files, **options):
    hosts, findings = load(folder, files, **options)
    assert findings.faults == []
    return hosts


def only_fault(folder, files, **options):
    _, findings = load(folder, files, **options)
    assert len(findings.faults) == 1, findings.faults
    return findings.faults[0].replace(f"{folder}/", "")


def ansible(program, *arguments):
    """Run one of Ansible's programs with its default settings."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    environment["ANSIBLE_COLLECTIONS_PATH"] = str(REPOSITORY / ".dev")
    command = [Path(sys.executable).with_name(program), *arguments]
    return subprocess.run(command, env=environment, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, text=True)


def listed(*sources):
    """The inventory as `ansible-inventory` exports it, and the warnings."""
    result = ansible("ansible-inventory", "--list", "--export", *(f"--inventory={source}" for source in sources))
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout, object_hook=lambda value: value.get("__ansible_unsafe", value)), result.stderr
