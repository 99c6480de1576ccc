"""A server's steps in a restore, on a temporary folder."""

import base64
import errno
import itertools
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._node import commands
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import layout, snapshot
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import restore as k3s_restore
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s.rotation import paths as rotation
from ansible_collections.accelfleet.core.plugins.modules.internal import restore_archive

from tests.unit.roles.backup.disks import (
    DATA_DIR,
    DATABASE,
    FILES,
    MANIFEST,
    MASK,
    RELEASED,
    config_of,
    pack,
    put,
    read,
    rows,
    server_disk,
    write,
)

RECORD = {"attempt": "2026-12-25T10:00:00Z", "backup": "this one", "founder": "one"}
ASIDE = "var/lib/rancher/k3s/before-restore-2026-12-25T100000Z"


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def no_system(monkeypatch):
    monkeypatch.setattr(commands, "run", lambda *argv: "inactive")
    monkeypatch.setattr(os, "sync", lambda: None)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return pack(server_disk(tmp_path_factory.mktemp("server"), "backed up"))


def staged(root, archive):
    """What the role brings to the server: the kit, the snapshot's checksum and the mask."""
    node = k3s_restore.Node(root, "server", DATA_DIR)
    with tempfile.TemporaryDirectory() as run:
        found = restore_archive.act(
            {"step": "open", "cluster": "oslo", "src": str(archive), "run_directory": run}, False
        ).values
        node.at(k3s_restore.STAGED_ARCHIVE).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(run, "restore-archive"), node.at(k3s_restore.STAGED_ARCHIVE))
        kit = json.loads(base64.b64decode(Path(run, "restore-server").read_text()))
        return kit, found["manifest"]["sha256"]["snapshot"], Path(run, "mask").read_text()


def restore(root, archive, founds=True, config=MANIFEST["servers"]["one"]):
    node = k3s_restore.Node(root, "server", DATA_DIR)
    kit, checksum, mask = staged(root, archive)
    if k3s_restore.read(node).get("stage") == "loaded":
        node.at(k3s_restore.STAGED_ARCHIVE).unlink()
    else:
        node.at(k3s_restore.STAGED_BINARY).parent.mkdir(parents=True, exist_ok=True)
        node.at(k3s_restore.STAGED_BINARY).write_text("the backup's binary")
        k3s_restore.stage(node, "", checksum, mask)
        k3s_restore.stop(node, RECORD)
    k3s_restore.replace_data(node, RECORD, config, kit, founds, swap=True, timeout=1)
    return root


def names(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def test_a_reimaged_server_gets_its_settings_but_not_nvidias_runtime(tmp_path, archive):
    restore(tmp_path, archive)

    for path in ("etc/rancher/node/password", "etc/rancher/k3s/config.yaml", "etc/rancher/k3s/registries.yaml"):
        assert (tmp_path / path).read_text() == FILES[path]
    assert names(tmp_path / "etc/rancher/k3s/config.yaml.d") == {"50 mine.yml"}
    assert (tmp_path / "etc/rancher/k3s/agent-token").read_text() == "agent-secret\n"
    assert names(tmp_path / "etc/systemd") == {"system/k3s.service"}
    assert names(tmp_path / "var/lib") == {
        "accelfleet/restore/record.json",
        "rancher/k3s/server/token",
        "rancher/k3s/server/manifests/mine.yaml",
        "rancher/k3s/server/db/state.db",
    }
    assert rows(tmp_path / DATABASE) == ["backed up"]


def test_a_server_that_will_join_is_left_empty_with_the_token(tmp_path, archive):
    config = {"node-name": "two", "token-file": "/etc/rancher/k3s/server-token"}
    restore(server_disk(tmp_path, "newer"), archive, founds=False, config=config)
    assert names(tmp_path / "var/lib/rancher/k3s/server") == {"manifests/mine.yaml", "db/snapshots/scheduled"}
    assert (tmp_path / "etc/rancher/k3s/server-token").read_text() == FILES["var/lib/rancher/k3s/server/token"]


def test_loaded_data_is_never_replaced_by_the_same_attempt(tmp_path, archive):
    restore(server_disk(tmp_path, "newer"), archive)
    write(tmp_path / DATABASE, "written since")
    restore(tmp_path, archive)
    assert rows(tmp_path / DATABASE) == ["backed up", "written since"]


@pytest.mark.parametrize("own_disk", [False, True])
def test_killed_at_any_rename_the_next_run_ends_the_same(tmp_path, archive, monkeypatch, own_disk):
    def run(root, fuse):
        def fragile(real):
            def rename(source, target):
                if own_disk and Path(source) == root / DATABASE:
                    raise OSError(errno.EXDEV, "Invalid cross-device link")
                real(source, target)
                if not next(fuse):
                    raise Killed

            return rename

        with monkeypatch.context() as patch:
            patch.setattr(os, "rename", fragile(os.rename))
            patch.setattr(os, "replace", fragile(os.replace))
            patch.setattr(k3s_restore, "write_text", lambda path, text, mode: fragile(_put)(text, path))
            restore(root, archive)

    whole = server_disk(tmp_path / "whole", "newer")
    run(whole, itertools.repeat(1))
    for point in itertools.count():
        root = server_disk(tmp_path / str(point), "newer")
        try:
            run(root, itertools.count(-point))
            break
        except Killed:
            untouched = (root / DATABASE).exists() and rows(root / DATABASE) == ["newer"]
            assert (root / k3s_restore.HOLD[1:]).exists() or untouched
        run(root, itertools.repeat(1))
        assert names(root) == names(whole)
        assert (rows(root / DATABASE), rows(root / ASIDE / "server/db/state.db")) == (["backed up"], ["newer"])
    assert point > 8


def _put(text, path):
    path.write_text(text)


def test_a_snapshot_that_changed_on_the_way_is_not_kept(tmp_path, archive):
    node = k3s_restore.Node(tmp_path, "server", DATA_DIR)
    _, _, mask = staged(tmp_path, archive)
    with pytest.raises(Refused, match="did not arrive"):
        k3s_restore.stage(node, "", "0" * 64, mask)
    assert names(tmp_path) == set()


def test_a_plain_backup_of_the_last_release_restores(tmp_path):
    restore(tmp_path, RELEASED)
    assert read(RELEASED).manifest["format"] == 1
    assert rows(tmp_path / DATABASE) == ["backed up by 0.4.0"]
    for path in ("var/lib/rancher/k3s/server/token", "etc/rancher/node/password", "etc/rancher/k3s/registries.yaml"):
        assert (tmp_path / path).read_text() == FILES[path]


DATA = DATA_DIR[1:]
KEY = f"{DATA}/server/cred/encryption-config.json"
HARDENED = config_of(
    "one",
    "192.0.2.1",
    **{
        "secrets-encryption": True,
        "kube-apiserver-arg": [
            f"admission-control-config-file={DATA_DIR}/server/psa.yaml",
            "--audit-policy-file=/etc/my policies/audit.yaml",
            f"audit-log-path={DATA_DIR}/server/logs/audit.log",
            f"kubelet-certificate-authority={DATA_DIR}/server/tls/server-ca.crt",
            "oidc-issuer-url=https://login.example/etc/passwd",
        ],
        "kubelet-arg": ["config-dir=/etc/kubelet.d", "root-dir=/srv/kubelet", "kubelet-cgroups=/system.slice"],
        "resolv-conf": "/run/systemd/resolve/resolv.conf",
    },
)
NAMED = {
    f"{DATA}/server/psa.yaml": "plugins:\n- name: EventRateLimit\n  path: limits.yaml\n# path: /etc/passwd\n",
    f"{DATA}/server/limits.yaml": "path: psa.yaml",
    "etc/my policies/audit.yaml": "rules: []",
    "etc/kubelet.d/10-pods.conf": "maxPods: 50",
    "etc/ssl/registry.der": b"\x30\x82\xff\x00",
    "etc/from-a-drop-in.yaml": "kind: KubeSchedulerConfiguration",
    KEY: '{"kind": "EncryptionConfiguration"}',
}
UNSHARED = {
    f"{DATA}/agent/etc/containerd/config-v3.toml.tmpl": 'BinaryName = "/etc/passwd"',
    f"{DATA}/server/manifests/traefik.yaml.skip": "",
    f"{DATA}/server/manifests/team/app.yaml": "hostPath: {path: /etc/passwd}",
    f"{DATA}/server/static/charts/app-1.tgz": b"\x1f\x8b\xfe",
}
NOT_WANTED = (
    *("etc/passwd", "srv/kubelet/pods/x", "run/systemd/resolve/resolv.conf", f"{DATA}/server/logs/audit.log"),
    *(f"{DATA}/server/manifests/coredns.yaml", f"{DATA}/server/static/charts/traefik-37.1.0.tgz"),
)


@pytest.fixture(scope="module")
def hardened(tmp_path_factory):
    settings = {
        "etc/rancher/k3s/config.yaml": layout.render_config(HARDENED),
        "etc/rancher/k3s/registries.yaml": "configs:\n  r:\n    tls:\n      ca_file: '/etc/ssl/registry.der' # ours\n",
        "etc/rancher/k3s/config.yaml.d/50 mine.yml": "kube-scheduler-arg+:\r\n  - config=/etc/from-a-drop-in.yaml\r\n",
    }
    root = server_disk(tmp_path_factory.mktemp("server"), "backed up")
    put(root, settings | NAMED | UNSHARED | dict.fromkeys(NOT_WANTED, "x"))
    (root / "etc/ssl/registry.der").chmod(0o640)
    return root, pack(root, servers={"one": HARDENED})


def test_a_reimaged_server_gets_the_files_that_it_cannot_start_or_read_its_secrets_without(tmp_path, hardened):
    source, archive = hardened
    restore(tmp_path, archive, config=HARDENED)
    for path in NAMED | UNSHARED:
        assert (tmp_path / path).read_bytes() == (source / path).read_bytes()
    assert len(read(archive).own_files) == len(NAMED | UNSHARED | {"mine.yaml": ""})
    assert (tmp_path / "etc/ssl/registry.der").stat().st_mode & 0o777 == 0o640
    assert (tmp_path / KEY).stat().st_mtime == 1


def test_a_server_that_joins_gets_what_is_named_and_keeps_what_it_has(tmp_path, hardened):
    put(tmp_path, {"etc/my policies/audit.yaml": "its own"})
    restore(tmp_path, hardened[1], founds=False, config=HARDENED | {"node-name": "two"})
    assert names(tmp_path) & {*NAMED, *UNSHARED} == {*NAMED}
    assert (tmp_path / "etc/my policies/audit.yaml").read_text() == "its own"


def test_an_unfinished_rotation_goes_with_the_data_that_is_replaced(tmp_path, hardened):
    left = {f"{DATA}/{rotation.JOURNAL}": "{}", rotation.DROP_IN.lstrip("/"): "[Service]"}
    root = restore(put(server_disk(tmp_path, "rotating"), left), hardened[1], config=HARDENED)
    assert not names(root) & {*left}


def test_the_backups_key_replaces_the_servers_which_serves_only_a_backup_without_one(tmp_path, hardened):
    for name, archive, expected in (("new", hardened[1], NAMED[KEY]), ("old", RELEASED, "on this disk alone")):
        root = put(server_disk(tmp_path / name, "newer"), {KEY: "on this disk alone"})
        assert (restore(root, archive, config=HARDENED) / KEY).read_text() == expected


def test_what_a_backup_cannot_hold_is_named(tmp_path):
    manifests = {f"{DATA}/server/manifests/z{number:03}.yaml": "" for number in range(500)}
    root = put(server_disk(tmp_path, "a"), {f"{DATA}/server/manifests/huge.yaml": bytes(5 << 20), **manifests})
    servers = MANIFEST["servers"] | {"two": {"kubelet-arg": ["config=/etc/only-on-two.yaml"]}}
    _, left_out = snapshot.pack(root, MANIFEST | {"servers": servers}, DATA_DIR, os.getuid(), MASK)
    assert left_out == [
        "/etc/only-on-two.yaml (only on another server)",
        f"{DATA_DIR}/server/manifests/huge.yaml (over 4 MiB)",
        f"{DATA_DIR}/server/manifests/z499.yaml (past 500 files or 16 MiB in all)",
    ]
