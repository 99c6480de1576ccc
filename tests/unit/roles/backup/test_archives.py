"""Packing a backup and verifying it."""

import gzip
import io
import json
import sqlite3
import tarfile
from contextlib import closing
from datetime import UTC, datetime

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError, InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._roles.backup import folder
from ansible_collections.accelfleet.core.plugins.modules.internal import restore_archive
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.roles.backup.disks import CA, DATABASE, MANIFEST, VERSION, pack, read, rows, server_disk

NOW = datetime(2026, 12, 1, 3, tzinfo=UTC)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return pack(server_disk(tmp_path_factory.mktemp("server"), "a"))


def members(path):
    with tarfile.open(path) as opened:
        return {member.name: opened.extractfile(member).read() for member in opened}


def repacked(path, content, *entries):
    with tarfile.open(path, "w:gz", compresslevel=1) as opened:
        for entry in entries:
            opened.addfile(entry)
        for name, data in content.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            opened.addfile(entry, io.BytesIO(data))
    return path


def entry(name, kind, **fields):
    made = tarfile.TarInfo(name)
    made.type = kind
    for key, value in fields.items():
        setattr(made, key, value)
    return made


def test_a_backup_has_what_is_committed_and_not_yet_checkpointed(tmp_path):
    root = server_disk(tmp_path / "server", "old")
    with closing(sqlite3.connect(root / DATABASE)) as k3s:
        k3s.execute("INSERT INTO kine VALUES ('in the log')")
        k3s.commit()
        k3s.execute("INSERT INTO kine VALUES ('not committed')")
        made = pack(root)

    (tmp_path / "copy.db").write_bytes(members(made)["snapshot"])
    assert rows(tmp_path / "copy.db") == ["old", "in the log"]
    (waiting,) = (root / "var/lib/accelfleet-backup").iterdir()
    assert waiting.stat().st_mode & 0o777 == 0o400
    assert not tarfile.is_tarfile(waiting)
    backup = read(made)
    assert backup.files["node-password"] == "node-secret\n"
    assert backup.files["config.yaml.d/50 mine.yml"] == "debug: true\n"
    assert "secret" not in repr(backup)


def test_a_damaged_database_gives_no_backup_and_leaves_nothing(tmp_path):
    root = server_disk(tmp_path)
    (root / DATABASE).write_bytes(b"noise" * 1000)
    with pytest.raises(FleetError, match=r"No sound copy .* not a database"):
        pack(root)
    assert not (root / "var/lib/accelfleet-backup").exists()


def test_an_archive_packed_again_by_hand_reads_the_same(archive, tmp_path):
    content = {f"./{name}": data for name, data in reversed(members(archive).items())}
    content["./manifest.json"] = b"\xef\xbb\xbf" + content["./manifest.json"].replace(b"\n", b"\r\n")
    folders = [entry(name, tarfile.DIRTYPE) for name in (".", "./config.yaml.d")]
    assert read(repacked(tmp_path / "a", content, *folders)) == read(archive)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"snapshot": b"other"}, "the checksum of its snapshot does not match"),
        ({"server-token": None}, "it lacks 'server-token'"),
        ({"k3s.service.env": b"A=b"}, "the checksum of its k3s.service.env does not match"),
        ({"manifest.json": None}, "no readable manifest.json"),
        ({"manifest.json": b"[" * 100_000}, "no readable manifest.json"),
        ({"../../etc/passwd": b""}, "unexpected member '../../etc/passwd'"),
        ({"config.yaml.d/../../x.yaml": b""}, "unexpected member"),
        ({"./snapshot": b""}, "unexpected member 'snapshot'"),
        ({"registries.yaml": bytes(5 << 20)}, "larger than 4 MiB"),
        ({f"files/{number}": bytes(4 << 20) for number in range(8)}, "more than 32 MiB besides"),
        *(({name: b""}, "unexpected member") for name in ("files/../x", "data/server/..", "files//x", "data/./x")),
        ({f"config.yaml.d/{number}.yaml": b"" for number in range(700)}, "more than 700 members"),
    ],
)
def test_a_changed_archive_is_refused(archive, tmp_path, change, fault):
    content = {name: data for name, data in (members(archive) | change).items() if data is not None}
    with pytest.raises(InvalidInput, match=fault):
        read(repacked(tmp_path / "a", content))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"format": 3}, "may need a newer release"),
        ({"version": "../v1.34.3+k3s1"}, "no valid version"),
        ({"ca_hash": "cd" * 32}, "server-token is not that of the cluster"),
        ({"modes": {"data/server/manifests/mine.yaml": 0o4755}}, "no valid mode"),
        ({"servers": {}}, "lacks the servers' config"),
    ],
)
def test_a_manifest_that_cannot_be_is_refused(archive, tmp_path, change, fault):
    content = members(archive)
    content["manifest.json"] = json.dumps(json.loads(content["manifest.json"]) | change).encode()
    with pytest.raises(InvalidInput, match=fault):
        read(repacked(tmp_path / "a", content))


def test_links_and_huge_claims_are_refused_unread(tmp_path):
    with pytest.raises(InvalidInput, match="unexpected member 'snapshot'"):
        read(repacked(tmp_path / "a", {}, entry("snapshot", tarfile.SYMTYPE, linkname="other")))
    (tmp_path / "b").write_bytes(gzip.compress(entry("snapshot", tarfile.REGTYPE, size=33 << 30).tobuf()))
    with pytest.raises(InvalidInput, match="larger than 32,768 MiB"):
        read(tmp_path / "b")
    (tmp_path / "c").write_bytes(gzip.compress(entry("x", tarfile.XHDTYPE, size=1 << 30).tobuf() + bytes(5 << 20), 1))
    with pytest.raises(InvalidInput, match="far more than its files"):
        read(tmp_path / "c")


@settings(max_examples=150, deadline=None)
@given(st.data())
def test_damage_anywhere_is_refused_or_harmless(archive, data):
    original = archive.read_bytes()
    at = data.draw(st.integers(0, len(original) - 1))
    rest = data.draw(st.sampled_from([b"", bytes([original[at] ^ 0x10]) + original[at + 1 :]]))
    damaged = archive.with_name("damaged")
    damaged.write_bytes(original[:at] + rest)
    try:
        found = read(damaged)
    except InvalidInput:
        return
    assert found == read(archive)


def test_labels_are_read_as_typed():
    assert folder.read_label(" Before_Upgrade 1.35\r\n") == "before-upgrade-1-35"
    with pytest.raises(InvalidInput, match="backup_label"):
        folder.read_label("../up")


def test_another_clusters_backup_or_none_is_named(archive, tmp_path):
    options = {"step": "open", "cluster": "lima", "run_directory": str(tmp_path)}
    with pytest.raises(FleetError, match="is a backup of oslo, not of lima"):
        restore_archive.act(options | {"src": str(archive)}, False)
    with pytest.raises(FleetError, match="There is no backup of lima at"):
        restore_archive.act(options | {"src": str(archive.parent)}, False)


RUNNING = {
    "datastore": "sqlite",
    "ca_hash": CA,
    "version": VERSION,
    "healthy": True,
    "data_dir": "/data",
    "config": MANIFEST["servers"]["one"],
}


def test_the_manifest_comes_from_the_servers_of_this_cluster():
    stranger = RUNNING | {"ca_hash": "cd" * 32, "config": {"node-name": "three"}}
    assert folder.manifest_for("oslo", "one", {"one": RUNNING, "two": None, "three": stranger}, NOW) == MANIFEST


@pytest.mark.parametrize(
    ("state", "said"),
    [
        (None, "one cannot be reached"),
        (RUNNING | {"datastore": "external"}, "database's own tools, and keep /data/server/token"),
        (RUNNING | {"datastore": "none"}, "holds no cluster"),
        (RUNNING | {"config": {}}, "another installer"),
        (RUNNING | {"datastore": "etcd", "healthy": False}, "takes a healthy server"),
    ],
)
def test_what_cannot_be_backed_up_says_why(state, said):
    with pytest.raises(FleetError, match=said):
        folder.manifest_for("oslo", "one", {"one": state}, NOW)
