"""The command line, and the names that the binary answers to through links."""

import os
import sys
from pathlib import Path

from .children import KUBERNETES
from .containerd import CTR


def main(version, architecture):
    if architecture != "amd64":
        sys.exit(f"{sys.argv[0]}: cannot execute binary file: Exec format error")
    invoked_as = Path(sys.argv[0]).name
    words = [invoked_as, *sys.argv[1:]] if invoked_as in ("kubectl", "ctr", "crictl") else sys.argv[1:]
    command, *arguments = words or [""]
    if command in ("--version", "-v"):
        print(f"k3s version {version} (00000000)\ngo version go1.24.11")
    elif command == "kubectl":
        if Path("/etc/rancher/k3s/k3s.yaml").exists():
            os.environ.setdefault("KUBECONFIG", "/etc/rancher/k3s/k3s.yaml")
        os.execv(KUBERNETES / "kubectl", ["kubectl", *arguments])
    elif command == "ctr":
        os.execv(CTR[0], [*CTR, *arguments])
    elif command in ("server", "agent"):
        from .service import run  # Slow to import, which the commands above would feel.

        run(command, arguments, version)
    else:
        sys.exit(f"The lab's stand-in for k3s has server, agent, kubectl, ctr and --version, but no {command!r}.")
