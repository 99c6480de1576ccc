"""`k3s etcd-snapshot`. As in K3s, the running server does the work."""

import time
import zipfile
from pathlib import Path

from .config import Config
from .etcd import etcdctl
from .journal import Fatal, log
from .peer import Peer, Refused


def command(arguments):
    operation, *arguments = arguments or [""]
    if operation not in ("save", "delete"):
        raise Fatal(f"the lab's stand-in has etcd-snapshot save and delete, but no {operation!r}")
    config = Config("etcd-snapshot", arguments)
    if operation == "save" and config.words:
        raise Fatal("this command does not take any arguments")
    token_file = config.data_dir / "server/token"
    if not (config.get("etcd-token") or token_file.exists()):
        raise Fatal(f"open {token_file}: no such file or directory")
    token = config.get("etcd-token") or token_file.read_text().strip()
    request = {
        "operation": operation,
        "names": config.words or [config.get("name", "on-demand")],
        "dir": config.get("etcd-snapshot-dir"),
        "compress": config.is_on("etcd-snapshot-compress"),
    }
    try:
        server = Peer(config.get("etcd-server", "https://127.0.0.1:6443"), token, "server", timeout=45)
        for level, line in server.ask("/db/snapshot", **request):
            log(level, line)
    except Refused as refusal:
        raise Fatal(f"see server log for details: {refusal}" if refusal.status else str(refusal)) from None


def serve(config, request):
    """What the command is to log, with each line's level."""
    warnings = []
    if request["dir"] and {"all", "snapshot-dir"} & set(config.split("etcd-snapshot-restrictions")):
        if request["dir"] != config.get("etcd-snapshot-dir"):
            warnings.append(["warning", "Restricted snapshot option snapshot-dir was ignored"])
        request["dir"] = None
    return [*warnings, *(["info", line] for line in _operate(config, request))]


def _operate(config, request):
    default = config.data_dir / "server/db/snapshots"
    directory = Path(request["dir"] or config.get("etcd-snapshot-dir") or default)
    if directory == default:
        directory.mkdir(mode=0o700, exist_ok=True)
    if not directory.is_dir():
        raise Fatal(f"failed to get etcd-snapshot-dir: stat {directory}: no such file or directory")
    if request["operation"] == "delete":
        return [_delete(directory / name) for name in request["names"]]
    path = directory / f"{request['names'][0]}-{config.node_name}-{round(time.time())}"
    log("info", f"Saving etcd snapshot to {path}")
    etcdctl("snapshot", "save", path)
    if request["compress"]:
        plain, path = path, Path(f"{path}.zip")
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(plain, plain.name)
        plain.unlink()
    path.chmod(0o600)
    return [f"Snapshot {path.name} saved."]


def _delete(path):
    if not path.is_file():
        return f"Snapshot {path.name} not found."
    path.unlink()
    return f"Snapshot {path.name} deleted."
