"""A node's steps in a restore. Each can be killed and run again: a record on the server says how far it got.

Its stages are stopped, emptied (the old data is aside), loaded (the data must now be kept) and done.
"""

from __future__ import annotations

import base64
import errno
import fcntl
import json
import os
import re
import shutil
import tarfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Iterator, Mapping, Sequence

from ..._base import masking
from ..._base.errors import Refused, Timeout
from ..._base.files import replacing, text_or_empty, write_text
from .. import commands
from ..uninstall import killall
from ..uninstall.sweep import Sweep
from . import binaries, earlier, layout
from .files import File, converge
from .own_files import ENCRYPTION_KEY
from .rotation import paths as rotation
from .snapshot import DROP_INS, NODE_PASSWORD, SETTINGS, discard, run_k3s, sha256

FOLDER = "/var/lib/accelfleet/restore"
STAGED_ARCHIVE = "/var/lib/accelfleet-restore.tar.gz"
STAGED_BINARY = f"{layout.BINARY}.restoring"
HOLD = f"{layout.unit_path('server')}.d/accelfleet-restore.conf"
# Started now, by a reboot or by onboard, a server would serve the old data or found an empty cluster.
_HOLD_TEXT = f"""{layout.HEADER}[Service]
ExecStartPre=/bin/sh -c 'echo "level=fatal A restore is unfinished here. Run the restore playbook again."; exit 1'
"""
# K3s makes these anew from the datastore, and refuses to start if they are newer than it.
_IDENTITY = ("tls", "cred", "token", "agent-token", "node-token")
_STOP_SECONDS = 120


@dataclass(frozen=True)
class Node:
    root: Path
    role: str
    data_dir: str

    def at(self, path: str) -> Path:
        return layout.under(self.root, path)

    @property
    def server(self) -> Path:
        return self.at(self.data_dir) / "server"

    def aside(self, attempt: str) -> Path:
        return self.at(self.data_dir) / f"before-restore-{attempt.replace(':', '')}"

    def replaced(self) -> list[Path]:
        """The folders with the data that restores have put aside."""
        found = self.at(self.data_dir).glob("before-restore-*")
        return sorted(path for path in found if re.fullmatch(r"before-restore-[\d-]{10}T\d{6}Z(-2)*", path.name))


@contextmanager
def turn(node: Node) -> Iterator[None]:
    """A step of a killed run may still be at work."""
    if not node.at(FOLDER).is_dir():
        yield
        return
    folder = os.open(node.at(FOLDER), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def read(node: Node) -> dict[str, Any]:
    record: dict[str, Any] = json.loads(text_or_empty(node.at(FOLDER) / "record.json") or "{}")
    return record


def previous_release(node: Node) -> str | None:
    """Of the binary that an upgrade has kept."""
    found = re.search(r"k3s version (\S+)", commands.ask(str(node.at(binaries.PREVIOUS)), "--version"))
    return found.group(1) if found else None


def stage(node: Node, version: str, snapshot_sha256: str | None, mask: str) -> None:
    """Try what was copied here, while the cluster still runs."""
    binary = node.at(STAGED_BINARY)
    if version and previous_release(node) == version:
        binary.unlink(missing_ok=True)
        os.link(node.at(binaries.PREVIOUS), binary)
    if version and f" {version} " not in commands.ask(str(binary), "--version"):
        binary.unlink()
        raise Refused(f"The binary of K3s {version} does not run here. Check the release, and the free disk space.")
    if not snapshot_sha256:
        return
    archive, snapshot = node.at(STAGED_ARCHIVE), _own_folder(node) / "snapshot"
    for draft in node.at(FOLDER).glob(".*.draft"):
        draft.unlink()
    with suppress(tarfile.TarError), masking.reading(archive, mask) as plain, replacing(snapshot, 0o600) as target:
        _unpack_snapshot(plain, target)
    archive.unlink()
    if not snapshot.exists() or sha256(snapshot) != snapshot_sha256:
        snapshot.unlink(missing_ok=True)
        raise Refused("The snapshot did not arrive as it was verified. Run again.")


def stop(node: Node, record: Mapping[str, Any]) -> None:
    if node.role == "server":
        converge([File(node.at(HOLD), _HOLD_TEXT, mode=0o644)], check_mode=False)
        commands.run("systemctl", "daemon-reload")
        emptied = _stage_of(node, record) == "emptied"
        _note(node, record, "emptied" if emptied else "stopped")
    if node.at(layout.unit_path(node.role)).exists():
        stop_unit(layout.UNITS[node.role])
    # The resource version goes back, and a watch that a pod resumes would then get neither an event nor an error.
    killall.kill_pods(Sweep(check_mode=False, root=node.root))
    earlier.discard(node.root)


def renew_agent(node: Node, config: Mapping[str, Any], token: str, swap: bool) -> None:
    _swap_binary(node, swap)
    # Without a token of their own, agents joined with the server's, which is not handed out again.
    tokens = [File(node.at(layout.AGENT_TOKEN), f"{token.strip()}\n", secret=True)] * ("::node:" in token)
    converge([_config_file(node, config), *tokens], check_mode=False)


def replace_data(
    node: Node,
    record: Mapping[str, Any],
    config: Mapping[str, Any],
    backup: Mapping[str, Any],
    founds: bool,
    swap: bool,
    timeout: int,
) -> None:
    """Leave a stopped server ready to start: on the snapshot if it `founds` the cluster, else empty, to join."""
    if _stage_of(node, record) != "loaded":
        if _stage_of(node, record) == "emptied":
            for path in _data(node):
                _remove(path)
        else:
            _put_aside(node, node.aside(record["attempt"]))
            _note(node, record, "emptied")
        with suppress(OSError):
            (node.server / "db").rmdir()
        _swap_binary(node, swap)
        _put_back(node, _own_files(node, record, config, backup, founds))
        converge(_server_files(node, config, backup, founds), check_mode=False)
        if founds:
            _load(node, backup, timeout)
        os.sync()
        _note(node, record, "loaded")
    (node.at(FOLDER) / "snapshot").unlink(missing_ok=True)
    # An unfinished rotation has gone aside with the data.
    node.at(rotation.DROP_IN).unlink(missing_ok=True)
    node.at(HOLD).unlink(missing_ok=True)
    with suppress(OSError):
        node.at(HOLD).parent.rmdir()


def configure(node: Node, config: Mapping[str, Any]) -> None:
    converge([_config_file(node, config)], check_mode=False)


def finish(node: Node, record: Mapping[str, Any], pending: Sequence[str]) -> None:
    _note(node, {**record, "pending": list(pending)}, "done")


def forget(node: Node, folders: Sequence[str]) -> None:
    """Once the controller has them sealed."""
    discard(node.root)
    for folder in node.replaced():
        if folder.name in folders:
            shutil.rmtree(folder)


def _unpack_snapshot(archive: IO[bytes], target: IO[bytes]) -> None:
    with tarfile.open(fileobj=archive, mode="r|gz") as members:
        for member in members:
            if member.name in ("snapshot", "./snapshot"):
                source: Any = members.extractfile(member)
                shutil.copyfileobj(source, target)


def _stage_of(node: Node, record: Mapping[str, Any]) -> str | None:
    noted = read(node)
    return noted["stage"] if noted.get("attempt") == record["attempt"] else None


def _note(node: Node, record: Mapping[str, Any], reached: str) -> None:
    write_text(_own_folder(node) / "record.json", json.dumps({**record, "stage": reached}), 0o600)


def _own_folder(node: Node) -> Path:
    node.at(FOLDER).mkdir(mode=0o700, parents=True, exist_ok=True)
    return node.at(FOLDER)


def stop_unit(unit: str) -> None:
    commands.run("systemctl", "stop", "--no-block", unit)
    deadline = time.monotonic() + _STOP_SECONDS
    while commands.run("systemctl", "show", "--value", "-p", "ActiveState", unit).strip() not in ("inactive", "failed"):
        if time.monotonic() > deadline:
            raise Timeout(f"{unit} did not stop within {_STOP_SECONDS} s. See `systemctl status {unit}`.")
        time.sleep(0.2)


def _swap_binary(node: Node, swap: bool) -> None:
    # An unfinished upgrade goes with the data that it was working on.
    for path in (binaries.TRIAL, binaries.NEXT):
        node.at(path).unlink(missing_ok=True)
    if swap:
        node.at(STAGED_BINARY).replace(node.at(layout.BINARY))
        # SELinux labels the binary by its final name.
        commands.ask("restorecon", str(node.at(layout.BINARY)))


def _data(node: Node) -> list[Path]:
    """One by one, since db may be a disk of its own. K3s's own snapshots stay where it looks for them."""
    database = [path for path in (node.server / "db").glob("*") if path.name not in ("snapshots", "lost+found")]
    return [path for path in (*database, *(node.server / name for name in _IDENTITY)) if os.path.lexists(path)]


def _put_aside(node: Node, aside: Path) -> None:
    for path in _data(node):
        aside.mkdir(mode=0o700, exist_ok=True)
        _move(path, aside / "server" / path.relative_to(node.server))
    settings = node.at(layout.CONFIG).parents[1]
    if aside.exists() and settings.exists():
        _remove(aside / "etc")
        shutil.copytree(settings, aside / "etc", symlinks=True)


def _move(source: Path, target: Path) -> None:
    """The target appears whole, so one that exists is from a killed run that had yet to remove the source."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        if not os.path.lexists(target):
            source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        draft = target.with_name(f"{target.name}.draft")
        _remove(draft)
        (shutil.copytree if source.is_dir() else shutil.copy2)(source, draft)
        os.sync()
        draft.rename(target)
    _remove(source)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _config_file(node: Node, config: Mapping[str, Any]) -> File:
    return File(node.at(layout.CONFIG), layout.render_config(config))


def _server_files(node: Node, config: Mapping[str, Any], backup: Mapping[str, Any], founds: bool) -> list[File]:
    texts, is_source = backup["files"], config.get("node-name") == backup["node"]
    wanted = {layout.AGENT_TOKEN: f"{_password(texts['agent-token'])}\n"}
    if "token-file" in config or node.at(layout.SERVER_TOKEN).exists():
        wanted[layout.SERVER_TOKEN] = texts["server-token"]
    if founds and is_source and "node-password" in texts:
        wanted[NODE_PASSWORD] = texts["node-password"]
    if not node.at(layout.CONFIG).exists():
        wanted.update({path: text for path, text in _settings(texts, is_source).items() if not node.at(path).exists()})
    unit = node.at(layout.unit_path("server"))
    return [
        *(File(node.at(path), text, secret=True) for path, text in wanted.items()),
        # After them, since a server that has it is taken to have its settings.
        _config_file(node, config),
        *[File(unit, layout.render_unit("server"), mode=0o644)] * (not unit.exists()),
    ]


def _own_files(
    node: Node, record: Mapping[str, Any], config: Mapping[str, Any], backup: Mapping[str, Any], founds: bool
) -> dict[Path, tuple[bytes, int]]:
    """Any server may need the key, and what a config names. Servers do not share the rest."""
    places = {"files/": node.root, "data/server/cred/": node.server / "cred"}
    if founds:
        places["data/server/"] = node.server
    if config.get("node-name") == backup["node"]:
        places["data/agent/"] = node.at(node.data_dir) / "agent"
    wanted = {
        folder / name[len(prefix) :]: (base64.b64decode(content), mode)
        for name, (content, mode) in backup["own_files"].items()
        for prefix, folder in places.items()
        if name.startswith(prefix)
    }
    # An archive of format 1 lacks the key, and so does its datastore if the flag came later than the cluster.
    held = node.aside(record["attempt"]) / ENCRYPTION_KEY
    if config.get("secrets-encryption") and held.is_file():
        wanted.setdefault(node.at(node.data_dir) / ENCRYPTION_KEY, (held.read_bytes(), 0o600))
    return wanted


def _put_back(node: Node, files: Mapping[Path, tuple[bytes, int]]) -> None:
    """A file that the server has goes with the settings that it keeps."""
    node.server.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    node.server.mkdir(mode=0o700, exist_ok=True)
    for path, (content, mode) in files.items():
        if not os.path.lexists(path):
            path.parent.mkdir(mode=0o700 if node.server in path.parents else 0o755, parents=True, exist_ok=True)
            with replacing(path, mode) as stream:
                stream.write(content)
    # K3s takes the datastore's key in place of an older file, but refuses to start beside a newer one.
    with suppress(FileNotFoundError):
        os.utime(node.at(node.data_dir) / ENCRYPTION_KEY, (1, 1))


def _settings(texts: Mapping[str, str], is_source: bool) -> dict[str, str]:
    """For a re-imaged server. It lacks NVIDIA's runtime, and K3s would not start with that as the default."""
    folder = Path(layout.CONFIG).parent
    drop_ins = {str(folder / name): text for name, text in texts.items() if name.startswith(DROP_INS)}
    drop_ins.pop(layout.NVIDIA_CONFIG, None)
    shared = {path: texts[name] for name, path in SETTINGS.items() if name in texts}
    return {**shared, **{path: text for path, text in drop_ins.items() if is_source or path == layout.SECRET_CONFIG}}


def _load(node: Node, backup: Mapping[str, Any], timeout: int) -> None:
    snapshot, token = node.at(FOLDER) / "snapshot", backup["files"]["server-token"]
    if backup["datastore"] == "sqlite":
        (node.server / "db").mkdir(mode=0o700, exist_ok=True)
        _move(snapshot, node.server / "db/state.db")
    else:
        # With S3 in the config, K3s would look for the path in the bucket.
        reset = ["server", "--cluster-reset", f"--cluster-reset-restore-path={snapshot}", "--etcd-s3=false"]
        # By the release, a reset that worked ends with 1, and one that failed with 0.
        run_k3s(reset, timeout, {"K3S_TOKEN": _password(token)}, success="membership has been reset")
    # It opens the certificate authorities and passwords that the datastore holds.
    write_text(node.server / "token", token, 0o600)


def _password(token: str) -> str:
    return token.strip().split(":", 3)[3]
