"""What K3s runs with on a lab's host, by the unit tests' judge and by systemd's own word."""

import base64
import io
import tarfile
import tempfile
from pathlib import Path

from tests.unit.k3s.adoption import judge

_PROPERTIES = "Type,KillMode,Restart,Delegate,LimitNOFILE,LimitMEMLOCK,TasksMax,User,Environment,RequiresMountsFor"
_OF_ONE_START = ("INVOCATION_ID=", "JOURNAL_STREAM=", "SYSTEMD_EXEC_PID=")


def runs_with(lab, host, role):
    unit = "k3s" if role == "server" else "k3s-agent"
    files = "etc/rancher/k3s etc/systemd/system/k3s* etc/site.env var/lib/rancher/k3s/server/token"
    packed = lab.on(host, f"cd / && tar ch --hard-dereference --ignore-failed-read {files} | base64").stdout
    with tempfile.TemporaryDirectory() as root, tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed))) as archive:
        archive.extractall(root)
        found = judge.running(Path(root), role, host)
    found.unit["Service", "ExecStartPre"] = [it for it in found.unit["Service", "ExecStartPre"] if "sha256" not in it]
    variables = lab.on(host, f"cat /proc/$(systemctl show --value -p MainPID {unit})/environ").stdout.split("\0")
    return {
        "files": found,
        "process": sorted(it for it in variables if not it.startswith(_OF_ONE_START)),
        "systemd": sorted(lab.on(host, f"systemctl show -p {_PROPERTIES} {unit}").stdout.split()),
    }
