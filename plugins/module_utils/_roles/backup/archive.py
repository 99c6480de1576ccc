"""Reading a backup, which is believed only once all of it has been checked. Nothing is unpacked by its own name."""

from __future__ import annotations

import gzip
import hashlib
import json
import re
import tarfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

from ..._base.errors import InvalidInput
from .model import Manifest

FORMAT = 2
MAX_SNAPSHOT_BYTES = 32 << 30
_MAX_FILE_BYTES = 4 << 20
_MAX_FILES_BYTES = 32 << 20
_MAX_MEMBERS = 700
_MANIFEST = "manifest.json"
_REQUIRED = ("snapshot", "server-token", "agent-token", "config.yaml")
_OPTIONAL = re.compile(r"node-password|registries\.yaml|k3s\.service\.env|config\.yaml\.d/[^/\x00]+\.(?i:ya?ml)")
# Since format 2: a path below the root, or below K3s's data folder.
_OWN_FILE = re.compile(r"(files|data)(/(?!\.\.?(/|\Z))[^/\x00]+)+")
_FIELDS = {
    "cluster": r"\S+",
    "node": r"\S+",
    "ca_hash": r"[0-9a-f]{64}",
    "version": r"v1\.\d+\.\d+(-rc\d+)?\+k3s\d+",
    "datastore": r"etcd|sqlite",
    "time": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ",
}


@dataclass(frozen=True)
class Backup:
    """`files` has the text of the tokens and settings, and `own_files` the content and mode of the server's others."""

    manifest: Manifest
    files: dict[str, str] = field(repr=False)
    own_files: dict[str, tuple[bytes, int]] = field(repr=False)


class _Fault(Exception):
    pass


class _Rationed:
    """Gives only as many bytes as the members so far account for, so that no header can fill the memory."""

    def __init__(self, stream: gzip.GzipFile) -> None:
        self._stream = stream
        self.ration = _MAX_FILE_BYTES

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        self.ration -= len(data)
        if self.ration < 0:
            raise _Fault("it holds far more than its files")
        return data


def read(plain: IO[bytes], path: Path) -> Backup:
    """`path` is what messages call it."""
    try:
        digests, contents = _members(plain)
        texts = {name: data.decode(errors="replace") for name, data in contents.items() if not _OWN_FILE.match(name)}
        manifest = _manifest(texts.pop(_MANIFEST, ""))
        del digests[_MANIFEST]
        _check_content(manifest, digests, texts)
        own = {name: (data, _mode(manifest, name)) for name, data in contents.items() if _OWN_FILE.match(name)}
    except (gzip.BadGzipFile, tarfile.TarError, zlib.error, EOFError):
        fault = "it is damaged, cut short, or neither a .tar.gz nor one that is sealed with age"
    except _Fault as error:
        fault = str(error)
    else:
        return Backup(manifest, texts, own)
    raise InvalidInput(f"{path} is not a usable backup: {fault}. Take another one.")


def _members(plain: IO[bytes]) -> tuple[dict[str, str], dict[str, bytes]]:
    digests: dict[str, str] = {}
    contents = {}
    with gzip.GzipFile(fileobj=plain, mode="rb") as unzipped:
        rationed: Any = _Rationed(unzipped)
        with tarfile.open(fileobj=rationed, mode="r|") as archive:
            for count, member in enumerate(archive):
                if count >= _MAX_MEMBERS:
                    raise _Fault(f"it has more than {_MAX_MEMBERS} members")
                name = member.name.removeprefix("./")
                # Packed again by hand, an archive lists its folders too.
                if member.isdir() and name.partition("/")[0] in (".", "config.yaml.d", "files", "data"):
                    continue
                _check_member(name, member, name in digests)
                rationed.ration += member.size
                stream: Any = archive.extractfile(member)
                digests[name], contents[name] = _digest(stream, keep=name != "snapshot")
                if sum(map(len, contents.values())) > _MAX_FILES_BYTES:
                    raise _Fault(f"it has more than {_MAX_FILES_BYTES >> 20} MiB besides the snapshot")
        # Only its end shows that gzip's own checksum, which covers the manifest, holds.
        while rationed.read(1 << 16):
            pass
    contents.pop("snapshot", None)
    return digests, contents


def _mode(manifest: Manifest, name: str) -> int:
    modes = manifest.get("modes")
    mode = modes.get(name) if isinstance(modes, dict) else None
    if not isinstance(mode, int) or not 0 <= mode <= 0o777:
        raise _Fault(f"its manifest has no valid mode for {name[:200]!r}")
    return mode


def _check_member(name: str, member: tarfile.TarInfo, seen: bool) -> None:
    is_known = name in (_MANIFEST, *_REQUIRED) or _OPTIONAL.fullmatch(name) or _OWN_FILE.fullmatch(name)
    if seen or not member.isreg() or not is_known:
        raise _Fault(f"it has the unexpected member {name[:200]!r}")
    limit = MAX_SNAPSHOT_BYTES if name == "snapshot" else _MAX_FILE_BYTES
    if member.size > limit:
        raise _Fault(f"its {name} is larger than {limit >> 20:,} MiB")


def _digest(stream: IO[bytes], keep: bool) -> tuple[str, bytes]:
    digest, kept = hashlib.sha256(), b""
    while block := stream.read(1 << 16):
        digest.update(block)
        if keep:
            kept += block
    return digest.hexdigest(), kept


def _manifest(text: str) -> Manifest:
    try:
        manifest = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        manifest = None
    if not isinstance(manifest, dict):
        raise _Fault(f"it has no readable {_MANIFEST}")
    if manifest.get("format") not in range(1, FORMAT + 1):
        raise _Fault(f"its format is not 1 to {FORMAT}, so it may need a newer release of this collection")
    for key, pattern in _FIELDS.items():
        if not (isinstance(manifest.get(key), str) and re.fullmatch(pattern, manifest[key], re.ASCII)):
            raise _Fault(f"its manifest has no valid {key}")
    servers = manifest.get("servers")
    configs = servers.values() if isinstance(servers, dict) and manifest["node"] in servers else [None]
    if not all(isinstance(each, dict) for each in (*configs, manifest.get("hosts"), manifest.get("sha256"))):
        raise _Fault("its manifest lacks the servers' config or the checksums")
    return cast(Manifest, manifest)


def _check_content(manifest: Manifest, digests: dict[str, str], texts: dict[str, str]) -> None:
    for name in sorted({*_REQUIRED, *manifest["sha256"], *digests}):
        if name not in digests:
            raise _Fault(f"it lacks {name[:200]!r}")
        if digests[name] != manifest["sha256"].get(name):
            raise _Fault(f"the checksum of its {name} does not match")
    for name in ("server-token", "agent-token"):
        if not re.fullmatch(rf"K10{manifest['ca_hash']}::\w+:.+", texts[name].strip()):
            raise _Fault(f"its {name} is not that of the cluster in its manifest")
