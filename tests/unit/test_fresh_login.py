"""The login that confirms a change, on real sshds, with ssh set to share every connection that it can."""

import os
import subprocess

import pytest
from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import connection_loader
from ansible_collections.accelfleet.core.plugins.plugin_utils._confirmed import fresh_logins

from tests.lab.sshd import Sshd, new_key

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sshd needs root")


@pytest.mark.parametrize(
    "jump", ["ProxyJump jump", "ProxyCommand ssh -F {config} -W %h:%p jump"], ids=["ProxyJump", "ProxyCommand"]
)
def test_it_rides_on_no_open_connection_to_the_device_or_to_a_host_on_the_way(tmp_path_factory, jump):
    folder = tmp_path_factory.mktemp("ssh")
    key, config = new_key(folder / "key"), folder / "config"
    with Sshd(folder / "a", key) as bastion, Sshd(folder / "b", key) as gateway, Sshd(folder / "c", key) as device:
        hosts = {"bastion": (bastion, ""), "jump": (gateway, "ProxyJump bastion"), "device": (device, jump)}
        config.write_text(
            "".join(f"Host {name}\nPort {it.port}\n{way.format(config=config)}\n" for name, (it, way) in hosts.items())
            + f"Host *\nHostName 127.0.0.1\nUser root\nIdentityFile {folder}/key\nUserKnownHostsFile /dev/null\n"
            f"StrictHostKeyChecking no\nControlMaster auto\nControlPersist 60\nControlPath {folder}/%n\n"
        )
        connection = connection_loader.get("ssh", PlayContext())
        connection.set_options(direct={"host": "device", "ssh_args": f"-F {config} -o ControlPath={folder}/device"})

        def logins_after_a_command():
            assert connection.exec_command("true", sudoable=False)[0] == 0
            return [each.logins for each in (bastion, gateway, device)]

        try:
            assert logins_after_a_command() == logins_after_a_command() == [1, 1, 1]
            with fresh_logins(connection):
                assert logins_after_a_command() == [2, 2, 2]
            assert logins_after_a_command() == [2, 2, 2]
        finally:
            for name in reversed(hosts):
                subprocess.run(["ssh", "-F", config, "-O", "exit", name], capture_output=True)
