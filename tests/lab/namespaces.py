"""A node's network and a client's, joined by a cable, with the programs of the hosts' image. Nothing boots."""

import json
import subprocess
import sys

from tests.lab import image
from tests.lab.machine import SYSTEM_PATH

# Where nothing listens, the kernel refuses a packet that got through. Silence, or a filter's own ICMP, is a no.
_PROBE = """
import json, socket, sys
from concurrent.futures import ThreadPoolExecutor
def arrives(source, target, port):
    number, protocol = port.split("/")
    kind = socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM
    with socket.socket(socket.AF_INET6 if ":" in target else socket.AF_INET, kind) as probe:
        probe.settimeout(0.3)
        probe.bind((source, 0))
        try:
            probe.connect((target, int(number)))
            probe.send(b"x")
            probe.recv(1)
        except OSError as error:
            return isinstance(error, ConnectionRefusedError)
    return True
with ThreadPoolExecutor(64) as pool:
    print(json.dumps(list(pool.map(lambda each: arrives(*each), json.load(sys.stdin)))))
"""
NODE = {4: "192.0.2.1", 6: "2001:db8:1::1"}
_DISK = """
mkdir upper work root
mount -t overlay overlay -o "lowerdir=$0,upperdir=upper,workdir=work" root
mount -t proc proc root/proc
mount --bind /dev/null root/dev/null
"""


class Namespaces:
    def __init__(self, folder, clients):
        self.root, self._folder, self._clients = folder / "root", folder, clients

    def __enter__(self):
        self._node, self._client = self._hold(_DISK), self._hold("")
        peer = f"peer eth0 address 02:00:00:00:00:02 netns {self._client.pid}"
        self.sh(f"ip link add eth0 address 02:00:00:00:00:01 type veth {peer}")
        self.sh("echo 0 | tee /proc/sys/net/ipv4/icmp_ratemask /proc/sys/net/ipv6/icmp/ratelimit")
        for process, own, others, mac in (
            (self._node, NODE.values(), self._clients, "02"),
            (self._client, self._clients, NODE.values(), "01"),
        ):
            lines = [
                *("link set lo up", "link set eth0 up"),
                *(f"address add {each} dev eth0{' nodad' * (':' in each)}" for each in own),
                *(f"route add {each} dev eth0" for each in others),
                *(f"neighbour add {each} dev eth0 lladdr 02:00:00:00:00:{mac}" for each in others),
            ]
            subprocess.run(
                [*self._inside(process), "ip", "-batch", "-"],
                input="\n".join(lines),
                text=True,
                check=True,
                env={"PATH": SYSTEM_PATH},
            )
        return self

    def __exit__(self, *_):
        for process in (self._node, self._client):
            process.communicate()

    def sh(self, command, check=True):
        """On the node."""
        done = subprocess.run(
            [*self._inside(self._node), "sh", "-ec", command], capture_output=True, text=True, env={"PATH": SYSTEM_PATH}
        )
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.strip() if done.returncode == 0 else ""

    def arriving(self, probes, from_itself=False):
        """Of these pairs of a source and a port, those that the node's rules let in."""
        asked = [(source, NODE[6 if ":" in source else 4], port) for source, port in probes]
        pid = (self._node if from_itself else self._client).pid
        command = ["nsenter", f"--net=/proc/{pid}/ns/net", sys.executable, "-IS", "-c", _PROBE]
        answers = subprocess.run(command, input=json.dumps(asked), capture_output=True, text=True, check=True).stdout
        return {probe for probe, answer in zip(probes, json.loads(answers), strict=True) if answer}

    def _hold(self, script):
        """The namespaces last until its input is closed."""
        command = ["unshare", "--net", "--mount", "sh", "-ec", f"{script}\necho up; exec cat", image.build()]
        process = subprocess.Popen(command, cwd=self._folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdout.readline()
        return process

    def _inside(self, process):
        network, mounts = f"--net=/proc/{process.pid}/ns/net", f"--mount=/proc/{self._node.pid}/ns/mnt"
        return ["nsenter", network, mounts, "chroot", self.root]
