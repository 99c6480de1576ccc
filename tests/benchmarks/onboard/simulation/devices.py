"""All simulated hosts in one process. Each command really runs, in a fork with that host's name and network."""

import base64
import ctypes
import importlib
import io
import json
import marshal
import os
import re
import signal
import socket
import subprocess
import sys
import traceback
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

HOSTS = json.loads(Path("/shared/hosts.json").read_text())
LIBRARY = "/payloads"
NEW_NAME_AND_NETWORK = 0x04000000 | 0x40000000  # CLONE_NEWUTS, CLONE_NEWNET
ZIP_IN_BASE64 = re.compile(rb"UEsDB[A-Za-z0-9+/=]{1000,}")


def serve():
    sys.path.insert(0, LIBRARY)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.create_server("/shared/socket", family=socket.AF_UNIX)
    print("ready", flush=True)
    while True:
        with listener.accept()[0] as connection:
            outputs = socket.recv_fds(connection, 1, 2)[1]
            with connection.makefile("rb") as request:
                address, command, given = marshal.loads(request.read())
            if payload := ZIP_IN_BASE64.search(given):
                preload(payload[0])
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for number, output in enumerate(outputs, 1):
                    os.dup2(output, number)
                connection.send(bytes([answer(address, command, given, bool(payload))]))
                os._exit(0)
            for output in outputs:
                os.close(output)


@cache
def preload(payload):
    """Most of a module's time goes into importing its libraries, which the forks can inherit instead."""
    archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(payload)))
    archive.extractall(LIBRARY, [name for name in archive.namelist() if not Path(LIBRARY, name).exists()])
    importlib.invalidate_caches()
    for name in archive.namelist():
        if "/module_utils/" in name:
            with suppress(ImportError):  # What a device lacks, a module may never ask for.
                importlib.import_module(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."))


def answer(address, command, given, is_module):
    """The exit status."""
    try:
        become(address)
        if not is_module:
            return subprocess.run(command, shell=True, input=given).returncode
        sys.argv = [""]
        exec(given, {"__name__": "__main__"})
    except SystemExit as end:
        return int(bool(end.code))
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


def become(login_address):
    name, address, server = HOSTS[login_address]
    if ctypes.CDLL(None).unshare(NEW_NAME_AND_NETWORK):
        raise OSError("This machine gives no further namespace.")
    socket.sethostname(name)
    steps = [
        "link set lo up",
        "link add name eth0 up type veth peer name switch",
        "link set switch up",
        f"address add {address}/24 dev eth0",
        f"route add default via {address.rpartition('.')[0]}.254",
        # The gateway has a public address too. To the others it is there and refuses, as a bare host does.
        f"address add {login_address}/32 dev eth0" if address == server else f"route add local {server} dev lo",
    ]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(steps) + "\n", text=True, check=True)


if __name__ == "__main__":
    serve()
