"""What the lab's controller, which is a stranger on the wan, gets through to."""

import json
import sys

_CONNECT = """
import json, socket, sys
def answers(port):
    try:
        socket.create_connection((sys.argv[1], int(port)), 0.3).close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return True
print(json.dumps([int(port) for port in sys.argv[2:] if answers(port)]))
"""
# A frame for flannel's network 1, from a MAC that nobody has.
_SEND_VXLAN = """
import socket, sys
frame = bytes.fromhex("0800000000000100" "ffffffffffff" "02aabbccddee" "88b5") + bytes(1200)
for _ in range(200):
    socket.socket(type=socket.SOCK_DGRAM).sendto(frame, (sys.argv[1], 8472))
"""


def answering(lab, address, ports=(22, 2379, 2380, 5001, 6443, 10250)):
    """The TCP ports that accept or refuse, and are not silent."""
    return json.loads(lab.controller([sys.executable, "-c", _CONNECT, address, *map(str, ports)], check=True).stdout)


def enters_pod_network(lab, host, address):
    def received():
        return json.loads(lab.on(host, "ip -j -s link show flannel.1").stdout)[0]["stats64"]["rx"]["bytes"]

    before = received()
    lab.controller([sys.executable, "-c", _SEND_VXLAN, address], check=True)
    return received() - before >= 200 * 1200
