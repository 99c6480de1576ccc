"""A server's files in a temporary folder, and its backup."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from ansible_collections.accelfleet.core.plugins.module_utils._base import masking
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import layout, snapshot
from ansible_collections.accelfleet.core.plugins.module_utils._roles.backup import archive

CA = "ab" * 32
DATA_DIR = "/var/lib/rancher/k3s"
VERSION = "v1.34.3+k3s1"
MASK = "5a" * 32
# Packed and kept by release 0.4.0, from `server_disk(root, "backed up by 0.4.0")`.
RELEASED = Path(__file__).with_name("released") / "oslo-20261201T030000Z.tar.gz"


def config_of(name, address, **more):
    return {
        "node-name": name,
        "node-ip": [address],
        "advertise-address": address,
        "flannel-iface": "eth1",
        "cluster-cidr": ["10.42.0.0/16"],
        "service-cidr": ["10.43.0.0/16"],
        "agent-token-file": "/etc/rancher/k3s/agent-token",
        **more,
    }


MANIFEST = {
    "format": 2,
    "cluster": "oslo",
    "time": "2026-12-01T03:00:00Z",
    "ca_hash": CA,
    "version": VERSION,
    "datastore": "sqlite",
    "node": "one",
    "hosts": {"one": "one"},
    "servers": {"one": config_of("one", "192.0.2.1")},
}
FILES = {
    "var/lib/rancher/k3s/server/token": f"K10{CA}::server:server:secret\n",
    "var/lib/rancher/k3s/server/agent-token": f"K10{CA}::node:agent-secret\n",
    "var/lib/rancher/k3s/server/tls/server-ca.crt": "authority",
    "var/lib/rancher/k3s/server/manifests/mine.yaml": "kind: Mine",
    "var/lib/rancher/k3s/server/db/snapshots/scheduled": "K3s's own",
    "etc/rancher/node/password": "node-secret\n",
    "etc/rancher/k3s/config.yaml": layout.render_config(MANIFEST["servers"]["one"]),
    "etc/rancher/k3s/config.yaml.d/30-accelfleet-nvidia.yaml": "default-runtime: nvidia\n",
    "etc/rancher/k3s/config.yaml.d/50 mine.yml": "debug: true\n",
    "etc/rancher/k3s/registries.yaml": "mirrors: {}\n",
    "etc/systemd/system/k3s.service": layout.render_unit("server"),
    "usr/local/bin/k3s": "the newer binary",
}
DATABASE = "var/lib/rancher/k3s/server/db/state.db"


def server_disk(root, *names):
    put(root, FILES)
    write(root / DATABASE, *names)
    return root


def put(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def write(database, *names):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("CREATE TABLE IF NOT EXISTS kine (name TEXT)")
        connection.executemany("INSERT INTO kine VALUES (?)", [[name] for name in names])


def rows(database):
    with closing(sqlite3.connect(database)) as connection:
        return [name for (name,) in connection.execute("SELECT name FROM kine")]


def pack(root, **changes):
    """The archive as `age -d` gives it, beside `root`."""
    made, _ = snapshot.pack(root, MANIFEST | changes, DATA_DIR, os.getuid(), MASK)
    plain = root.with_name(f"{root.name}.plain") / RELEASED.name
    plain.parent.mkdir(exist_ok=True)
    with masking.reading(made, MASK) as stream:
        plain.write_bytes(stream.read(made.stat().st_size))
    return plain


def read(path):
    with path.open("rb") as stream:
        return archive.read(stream, path)
