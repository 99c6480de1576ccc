"""The files that a server needs besides its datastore and settings: those that its config names, and its user's."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterable, Iterator

from . import layout

ENCRYPTION_KEY = "server/cred/encryption-config.json"
MAX_FILE_BYTES = 4 << 20
MAX_TOTAL_BYTES = 16 << 20
MAX_FILES = 500

_IN_DATA_DIR = (
    "agent/etc/containerd/*.tmpl",
    "agent/etc/containerd/*.toml.d/*",
    "agent/etc/kubelet.conf.d/*",
    "server/manifests/**/*",
    "server/static/**/*",
)
# K3s writes these itself, for its own release and from its datastore.
_MADE_BY_K3S = re.compile(
    r"server/manifests/((ccm|coredns|local-storage|rolebindings|runtimes|traefik)\.yaml$|metrics-server/)"
    r"|server/static/charts/traefik-(crd-)?\d"
    r"|server/tls/(client-|server-ca|serving-|request-header-|service\.|etcd/|kube-)"
    r"|server/cred/(passwd|ipsec\.psk|.*\.kubeconfig)$|server/(db/|(agent-|node-)?token$)"
    r"|agent/etc/kubelet\.conf\.d/(00-k3s-|[12]0-cli-)|agent/[^/]+\.(crt|key|kubeconfig)$|data/"
)
_NOT_KEPT = ("/run/", "/var/run/", "/proc/", "/sys/", "/dev/", layout.AGENT_TOKEN, layout.SERVER_TOKEN)
# A device has no YAML library, and flags, YAML, JSON and environment files all name a file in this way.
_SETTING = re.compile(r"""([\w.-]+)["']?[ \t]*[=:][ \t]*["']?(?=([^"'\n]+))""")
_OUTPUT = re.compile(r"(.*-)?log(-path|-file)?|log-outputs|write-kubeconfig")
_INPUT_FOLDERS = ("config-dir", "image-credential-provider-bin-dir", "pod-manifest-path", "staticPodPath")


@dataclass
class Gathered:
    """By their names in an archive: `files/` stands for the root, and `data/` for K3s's data folder."""

    contents: dict[str, bytes] = field(default_factory=dict, repr=False)
    modes: dict[str, int] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    def add(self, name: str, path: Path, shown: str) -> bool:
        size, used = path.stat().st_size, sum(map(len, self.contents.values()))
        if size > MAX_FILE_BYTES:
            self.left_out.append(f"{shown} (over {MAX_FILE_BYTES >> 20} MiB)")
        elif used + size > MAX_TOTAL_BYTES or len(self.contents) >= MAX_FILES:
            self.left_out.append(f"{shown} (past {MAX_FILES} files or {MAX_TOTAL_BYTES >> 20} MiB in all)")
        else:
            self.contents[name], self.modes[name] = path.read_bytes(), path.stat().st_mode & 0o777
        return name in self.contents


def gather(root: Path, data_dir: str, settings: Iterable[str], of_peers: Iterable[str]) -> Gathered:
    """`settings` are the texts of this server's, and `of_peers` the other servers' configs. The vital come first."""
    found, data = Gathered(), layout.under(root, data_dir)
    if (data / ENCRYPTION_KEY).is_file():
        found.add(f"data/{ENCRYPTION_KEY}", data / ENCRYPTION_KEY, ENCRYPTION_KEY)
    own = [each for text in settings for each in _named(text, "")]
    foreign = [each for text in of_peers for each in _named(text, "") if each not in own]
    _add_named(found, root, data_dir, own, foreign)
    for each in (path for pattern in _IN_DATA_DIR for path in sorted(data.glob(pattern))):
        name = str(each.relative_to(data))
        if each.is_file() and not _MADE_BY_K3S.match(name):
            found.add(f"data/{name}", each, f"{data_dir}/{name}")
    return found


def _add_named(
    found: Gathered, root: Path, data_dir: str, own: list[tuple[str, str]], foreign: list[tuple[str, str]]
) -> None:
    queue, seen = [*own, *foreign], set()
    # It grows meanwhile: an admission config, for one, names further files.
    for key, path in queue:
        if path in seen or _MADE_BY_K3S.match(os.path.relpath(path, data_dir)):
            continue
        seen.add(path)
        here = layout.under(root, path)
        if os.path.isfile(here):  # noqa: PTH113 (Path's raises for a text that is too long for a name)
            if found.add(f"files{path}", here, path):
                queue += _named(found.contents[f"files{path}"].decode(errors="replace"), str(Path(path).parent))
        elif key in _INPUT_FOLDERS and here.is_dir():
            for each in sorted(filter(Path.is_file, here.rglob("*"))):
                found.add(f"files/{each.relative_to(root)}", each, f"/{each.relative_to(root)}")
        elif (key, path) in foreign and not os.path.lexists(here):
            found.left_out.append(f"{path} (only on another server)")


def _named(text: str, folder: str) -> Iterator[tuple[str, str]]:
    """Each setting that names a path to read. Only an admission config's `path` may be relative, to its `folder`."""
    for key, rest in _SETTING.findall(re.sub(r"(?m)(^|\s)#.*", "", text)):
        value = re.split(r"[,\]}]", rest)[0].strip()
        if folder and key == "path":
            value = str(Path(folder, value))
        if re.match(r"/[^/\x00][^\x00]*$", value) and not _OUTPUT.fullmatch(key):
            path = os.path.normpath(value)
            if not path.startswith(_NOT_KEPT):
                yield key, path
