"""Sealing backups on the controller: the keys, the folder, and what is left after a kill."""

import errno
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tracemalloc
from pathlib import Path

import pyrage
import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.accelfleet.core.plugins.module_utils._base import masking
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import (
    FleetError,
    InvalidInput,
    NotFound,
    Refused,
)
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import restore, snapshot
from ansible_collections.accelfleet.core.plugins.module_utils._roles.backup import folder, sealing
from ansible_collections.accelfleet.core.plugins.modules.internal import backup_archive, restore_archive
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from hypothesis import given
from hypothesis import strategies as st

from tests.fleet import REPOSITORY
from tests.lab.by_hand import eventually
from tests.lab.machine import require_programs
from tests.unit.roles.backup.disks import DATA_DIR, DATABASE, MASK, RELEASED, put, server_disk, write
from tests.unit.roles.backup.test_archives import RUNNING

new_key = pyrage.x25519.Identity.generate


class Controller:
    """Does what the roles do, with a server on a folder."""

    def __init__(self, home):
        self.home, self.run = home, home / "run"
        self.key_file = home / ".config/accelfleet/backup.key"
        self.folder = home / ".local/share/accelfleet/backups/oslo"
        self.server = server_disk(home / "server", "a")
        self.run.mkdir()
        self.taken = 0

    def call(self, module, check_mode=False, **options):
        options = {"cluster": "oslo", "run_directory": str(self.run), **options}
        known = {name: value for name, value in options.items() if name in module.ARGUMENT_SPEC}
        checked = ArgumentSpecValidator(module.ARGUMENT_SPEC).validate(known)
        assert checked.error_messages == []
        return module.act(checked.validated_parameters, check_mode).values

    def prepare(self, **options):
        return self.call(backup_archive, step="prepare", server="one", states={"one": RUNNING}, **options)

    def back_up(self, on_the_way=lambda draft: None, **options):
        prepared = self.prepare(**options)
        packed, _ = snapshot.pack(self.server, prepared["manifest"], DATA_DIR, os.getuid(), self.mask)
        # Tests take several in one second.
        self.taken += 1
        draft = Path(prepared["draft"]).with_name(f"oslo-20270101T0000{self.taken:02}Z.tar.gz.age")
        shutil.copyfile(packed, draft)
        on_the_way(draft)
        finished = self.call(backup_archive, step="keep", draft=str(draft), **options)
        self.deleted, self.notes = finished["deleted"], " ".join([*prepared["notes"], *finished["notes"]])
        return draft.parents[1] / draft.name

    def open(self, source=None, **options):
        return Path(self.call(restore_archive, step="open", src=source and str(source), **options)["archive"])

    @property
    def mask(self):
        return (self.run / "mask").read_text()


@pytest.fixture
def controller(fleet):
    return Controller(fleet.folder)


def members(archive, key):
    with tarfile.open(fileobj=io.BytesIO(pyrage.decrypt(archive.read_bytes(), [key]))) as opened:
        return opened.getnames()


def test_the_first_backup_makes_a_key_elsewhere_and_each_says_to_copy_it(controller):
    assert "would be made" in controller.prepare(check_mode=True)["notes"][0]
    assert not controller.key_file.exists()

    archive = controller.back_up()

    assert f"was made in {controller.key_file}" in controller.notes
    assert [path.stat().st_mode & 0o777 for path in (archive, controller.key_file)] == [0o600, 0o600]
    assert [*controller.folder.iterdir()] == [archive]
    assert "server-token" in members(
        archive, pyrage.x25519.Identity.from_str(controller.key_file.read_text().split()[-1])
    )
    assert controller.back_up() == controller.open()
    assert controller.notes.startswith(f"Only {controller.key_file} opens this backup. Keep a copy")
    assert not tarfile.is_tarfile(controller.run / "restore-archive")


@pytest.fixture(scope="module")
def age():
    if os.geteuid() != 0 and not shutil.which("age"):
        pytest.skip("needs the age program")
    require_programs("age")


def test_the_age_program_opens_a_backup_and_makes_keys_and_archives_that_we_take(age, controller):
    archive, second = controller.back_up(), controller.home / "second.key"
    plain = subprocess.run(["age", "-d", "-i", controller.key_file, archive], capture_output=True, check=True).stdout
    assert b"\nsnapshot\n" in subprocess.run(["tar", "tz"], input=plain, capture_output=True, check=True).stdout

    subprocess.run(["age-keygen", "-o", second], capture_output=True, check=True)
    subprocess.run(["age", "-e", "-i", second, "-o", archive], input=plain, check=True)
    assert controller.open(key_file=str(second)) == archive


def test_each_recipient_opens_a_backup_alone(controller):
    colleague, ssh = new_key(), ed25519.Ed25519PrivateKey.generate()
    public = ssh.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()
    private = ssh.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
    put(controller.home, {"id": private, "colleague": f"\ufeff# mine\r\n{colleague}\r\n"})
    age = str(colleague.to_public())
    for recipients in ([age, f"{public} me@laptop"], f"{public} me@laptop, {age}", f"# ours\r\n{age} {public}\n"):
        archive = controller.back_up(recipients=recipients)
        assert "Keep a copy" not in controller.notes
        for key_file in (controller.key_file, controller.home / "id", controller.home / "colleague"):
            assert controller.open(key_file=str(key_file)) == archive


def test_bad_keys_are_refused_without_being_shown(controller):
    secret = str(new_key())
    put(controller.home, {"cut": secret[:-3], "empty": ""})
    for options, said in (
        ({"recipients": [str(new_key().to_public()), secret]}, "Entry 2 of backup_recipients is no public key"),
        ({"key_file": str(controller.home / "cut")}, "holds no usable backup key"),
        ({"key_file": str(controller.home / "empty")}, "holds no usable backup key"),
        ({"key_file": str(controller.folder / "keys/mine")}, "would lie in the backup folder"),
    ):
        with pytest.raises(InvalidInput, match=said) as caught:
            controller.prepare(**options)
        assert secret[20:40] not in str(caught.value)
    assert not controller.key_file.exists() and not controller.folder.exists()


def test_a_missing_key_is_not_replaced_while_any_clusters_archive_needs_it(controller):
    archive = controller.back_up()
    controller.key_file.unlink()

    for cluster in ("oslo", "lima"):
        with pytest.raises(NotFound, match=f"is missing, and {archive} is sealed"):
            controller.prepare(cluster=cluster)
    with pytest.raises(NotFound, match="is sealed, and there is no key at"):
        controller.open()
    colleague = new_key()
    assert "snapshot" in members(controller.back_up(recipients=str(colleague.to_public())), colleague)
    assert "Only backup_recipients open this backup" in controller.notes
    assert not controller.key_file.exists()


def test_a_key_that_is_added_takes_over_and_one_that_is_replaced_is_missed(controller):
    first, newer = controller.back_up(), new_key()
    controller.key_file.write_text(f"{controller.key_file.read_text()}{newer}\n")
    second = controller.back_up()
    assert "snapshot" in members(second, newer)
    assert (controller.open(first), "No key" in controller.notes) == (first, False)

    controller.key_file.write_text(f"{newer}\n")
    controller.back_up(keep=1)

    assert f"No key in {controller.key_file} opens {first}." in controller.notes
    assert (controller.deleted, first.exists()) == ([str(second)], True)
    with pytest.raises(NotFound, match=r"no key in .* opens it"):
        controller.open(first)


def test_a_job_makes_no_key_and_takes_one_or_a_recipient(controller, monkeypatch):
    monkeypatch.setenv("AWX_PRIVATE_DATA_DIR", "/tmp/awx_1")
    monkeypatch.setenv("ACCELFLEET_LASTING_PATHS", str(controller.folder))
    with pytest.raises(Refused, match="ACCELFLEET_BACKUP_KEY, or its public key in backup_recipients"):
        controller.prepare()
    key = new_key()
    first = controller.back_up(recipients=[str(key.to_public())])
    monkeypatch.setenv("ACCELFLEET_BACKUP_KEY", str(key))
    second = controller.back_up()
    assert (controller.open(first), controller.open(), controller.notes) == (first, second, "")
    assert not controller.key_file.exists()


def test_plain_backups_are_listed_and_counted_with_the_sealed_ones_of_their_cluster_and_label(controller):
    kept = ["oslo-20260101T000000Z-before-upgrade.tar.gz", "oslo-2-20260101T000000Z.tar.gz", "notes.txt"]
    put(controller.folder, dict.fromkeys([*kept, "oslo-20260102T000000Z.tar.gz"], ""))
    shutil.copy(RELEASED, controller.folder)
    assert controller.open().name == RELEASED.name

    first = controller.back_up(keep=2)
    assert {path.name for path in controller.folder.iterdir()} == {*kept, RELEASED.name, first.name}
    assert f"Secrets in it: {controller.folder / RELEASED.name} and 1 more. Delete" in controller.notes
    second = controller.back_up(keep=2)
    assert {path.name for path in controller.folder.iterdir()} == {*kept, first.name, second.name}
    assert f"Secrets in it: {controller.folder / kept[0]}. Delete" in controller.notes


def test_a_draft_that_was_cut_short_replaces_nothing(controller):
    good = controller.back_up()
    with pytest.raises(InvalidInput, match="cut short"):
        controller.back_up(lambda draft: os.truncate(draft, draft.stat().st_size - 20), keep=1)
    assert [*controller.folder.iterdir()] == [good]


def test_a_disk_that_fills_at_the_last_write_gives_no_backup(tmp_path, monkeypatch):
    class Full(io.FileIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fdopen", Full)
    with pytest.raises(Refused, match="No space left"):
        sealing.seal(io.BytesIO(b"small"), tmp_path / "a.age", [new_key().to_public()], [])
    assert [*tmp_path.iterdir()] == []


def test_damage_to_a_sealed_backup_is_refused(controller):
    archive = controller.back_up()
    whole = archive.read_bytes()
    for at in (*range(0, len(whole), 37), len(whole) - 1):
        for rest in (b"", bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            archive.write_bytes(whole[:at] + rest)
            with pytest.raises(FleetError, match=str(archive)):
                controller.open(check_mode=True)


def test_memory_does_not_grow_with_the_snapshot(controller):
    write(controller.server / DATABASE, *(os.urandom(1 << 20) for _ in range(6)))
    tracemalloc.start()
    try:
        archive = controller.open(controller.back_up())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 << 20 < 6 << 20 < archive.stat().st_size


@given(st.lists(st.integers(0, 70_000), max_size=4), st.integers(1000, 200_000))
def test_a_mask_comes_off_however_the_bytes_are_cut(tmp_path_factory, sizes, step):
    path, content = tmp_path_factory.getbasetemp() / "masked", b""
    with masking.writing(path, MASK) as stream:
        for size in sizes:
            stream.write(bytes(size))
    with masking.reading(path, MASK) as stream:
        while block := stream.read(step):
            content += block
    masked = path.read_bytes()
    assert content == bytes(sum(sizes))
    assert masked[:32] not in masked[32:] and bytes(16) not in masked


def test_a_server_that_is_killed_while_it_packs_keeps_no_snapshot(tmp_path):
    script = """
import os, sys, pathlib
from tests.unit.roles.backup import disks
disks.snapshot._write = lambda archive, manifest, snapshot, small: snapshot.exists() and os.kill(os.getpid(), 9)
disks.pack(pathlib.Path(sys.argv[1]))
"""
    root = server_disk(tmp_path / "server", "a")
    assert subprocess.run([sys.executable, "-c", script, root], cwd=REPOSITORY).returncode == -9
    eventually(lambda: not any((root / "var/lib/accelfleet-backup").iterdir()), timeout=30)


def test_replaced_data_is_sealed_apart_from_the_backups_and_only_then_forgotten(controller):
    archive, node = controller.back_up(), restore.Node(controller.server, "server", DATA_DIR)
    ours = ["before-restore-2026-12-24T100000Z", "before-restore-2026-12-25T100000Z-2"]
    put(node.at(DATA_DIR), {f"{name}/server/token": "old" for name in (*ours, "before-restore-my-own")})
    packed = snapshot.pack_folders(node.root, node.replaced(), os.getuid(), controller.mask)
    draft, colleague = controller.run / "replaced", new_key()
    options = {"server": "one", "draft": str(draft), "restored": str(archive), "recipients": str(colleague.to_public())}
    draft.write_bytes(packed.read_bytes()[:-5])
    with pytest.raises(Refused, match="did not arrive whole"):
        controller.call(restore_archive, step="keep_replaced", **options)
    draft.write_bytes(packed.read_bytes())

    sealed = Path(controller.call(restore_archive, step="keep_replaced", **options)["archive"])
    restore.forget(node, ours)

    assert {f"{name}/server/token" for name in ours} < {*members(sealed, colleague)}
    assert [path.name for path in node.at(DATA_DIR).glob("before-*")] == ["before-restore-my-own"]
    assert (sealed.parent, packed.exists()) == (controller.folder, False)
    assert [*folder.listing(controller.folder, "oslo")] == [archive]
