"""The real playbook up to its first reading of a host. A script stands in for ssh, so nothing is connected to."""

import re
import subprocess

import yaml

from tests.integration.installs import PROGRAMS

# Ansible's last two arguments are the host and the command. `old` is a JetPack 4 board, and `rs` has sudo-rs.
SSH = r"""#!/bin/sh
while [ $# -gt 2 ]; do shift; done
echo "$1" >>"$HOME/logins"
case "$1 $2" in
off*) echo "ssh: connect to host off port 22: No route to host" >&2; exit 255;;
old*PRETTY_NAME*) printf 'system "Ubuntu 18.04.6 LTS"\njetson\npython /usr/bin/python3 Python 3.6.9\n';;
rs*PRETTY_NAME*) printf 'system "Ubuntu 26.04 LTS"\nprogram sudo\nprogram sudo.ws\n';;
old*) cat >/dev/null; echo "SyntaxError: future feature annotations is not defined" >&2; exit 1;;
rs*) printf '[sudo: [sudo via ansible] password:] Password: ' >&2; exec sleep 60;;
esac
"""
HOSTS = {
    "old": {"ansible_become": False, "nvidia_driver_branch": 595, "k3s_extra_manifests": ["app.yml"]},
    "rs": {"ansible_become_password": "not-a-secret", "k3s_cluster": "rs", "k3s_verison": "stable"},
    "off": {
        "k3s_cluster": "off",
        "site_ssh_timeout": 2,
        "k3s_unwanted": ["traefik"],
        "k3s_config": {"disable": "{{ k3s_unwanted }}"},
        "no_proxy": "localhost",
    },
}


def onboard(folder, inventory, *arguments):
    (folder / "ssh").write_text(SSH)
    (folder / "ssh").chmod(0o755)
    (folder / "hosts.yml").write_text(yaml.safe_dump(inventory))
    settings = {"SSH_EXECUTABLE": folder / "ssh", "PIPELINING": 1, "TIMEOUT": 1, "PYTHON_INTERPRETER": "python3"}
    environment = [f"HOME={folder}", *(f"ANSIBLE_{name}={value}" for name, value in settings.items())]
    command = [PROGRAMS / "ansible-playbook", "accelfleet.core.onboard", "-i", "hosts.yml", *arguments]
    done = subprocess.run(
        ["env", *environment, *command], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return " ".join(f"{done.stdout} {done.stderr}".split())


def unused(output):
    return re.findall(r"The variable (\w+) has no effect", output)


def test_each_host_is_told_what_it_lacks_and_each_idle_variable_is_named(tmp_path):
    output = onboard(tmp_path, {"k3s_servers": {"hosts": HOSTS}})
    assert re.search(r"old: FAILED python: Ubuntu 18.04.6 LTS has Python 3.6, and 3.\d or later is needed", output)
    assert re.search(r"rs: FAILED sudo: Ubuntu 26.04 LTS has sudo-rs.*?ansible_become_exe to sudo.ws", output)
    assert re.search(r"off: FAILED unreachable: .*?No route to host", output)
    assert (tmp_path / "logins").read_text().split().count("off") == 2
    assert unused(output) == ["k3s_extra_manifests", "k3s_verison", "nvidia_driver_branch"]
    assert "Did you mean nvidia_toolkit_driver_branch?" in output
    assert ("Traceback" in output, "SyntaxError" in output) == (False, False)


def test_k3s_ansibles_own_names_are_in_their_place_in_its_inventory(tmp_path):
    theirs = {"k3s_server_location": "/mnt/k3s", "manage_firewall": False, "token": "x", "k3s_servr_thing": 1}
    inventory = {"k3s_cluster": {"children": {"server": {"hosts": {"off": None}}}, "vars": theirs}}
    assert unused(onboard(tmp_path, inventory)) == ["k3s_servr_thing"]
