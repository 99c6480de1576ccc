"""Finding out from the journal why K3s does not come up."""

from __future__ import annotations

import re
from typing import Sequence

from .. import commands

# A start logs hundreds of lines, and so does the shutdown that follows a fault.
_LINES_READ = 5000
_LINES_KEPT = 20
_CRASH_REMEDY = "K3s crashes on this device. Try another release."
_MEND = "Mend that and run again."

# K3s's last word: before its parts start, and when one of them fails. After the second it exits with 0.
_ENDING = re.compile(r'level=fatal|level=error msg="Shutdown request received')
_BAD_FLAG = r"flag provided but not defined|unknown (shorthand )?flag|invalid argument .* for .* flag"
_NOT_INFO = r"^(?!I\d{4} |.*level=info).*"

# The first pattern that matches K3s's last word gives the remedy. Without one, the first that matches any line does.
_CAUSES = (
    (
        r"Node password rejected",
        "The cluster knows another device by this name. If this one was re-imaged, "
        "run remove_nodes for it and onboard it again; otherwise give it another k3s_node_name.",
    ),
    (r"critical configuration|configuration mismatch", "Give all servers the same value for that setting."),
    (r"duplicate node name|Peer URLs already exists", "etcd still counts the server that was here. Run remove_nodes."),
    (
        r"not authorized|401 Unauthorized|CA hash does not match",
        "The server refuses this token. Look for another token in /etc/rancher/k3s/config.yaml.d, "
        "or a K3S_TOKEN in /etc/default.",
    ),
    (r"default runtime \S+ was not found", "Install that runtime, or take default-runtime out of the config."),
    (_BAD_FLAG, "Correct that setting in k3s_config or config.yaml.d, or take it out."),
    (r"certificate has expired or is not yet valid", "Set the clocks of this device and its server."),
    (_NOT_INFO + r"address already in use", "Stop the program that holds that port; `ss -tulpn` names it."),
    (r"leaderelection lost", "etcd answers too slowly. Give the servers a faster disk, or less other work."),
    (
        r"(kube-proxy|flannel) exited|failed to start (kube-proxy|networking)",
        "Check kube-proxy-arg and the flannel settings in k3s_config, and the kernel's modules for iptables and VXLAN.",
    ),
    (r"(kubelet|apiserver|scheduler|controller-manager) exited", "Check that part's arguments in k3s_config."),
    (r"^(panic|fatal error|SIG[A-Z]+): ", _CRASH_REMEDY),
    (r"code=(dumped|killed), status=\d+/(SEGV|ILL|BUS|ABRT)", _CRASH_REMEDY),
    (
        rf"failed to get CA certs|{_NOT_INFO}(no route to host|i/o timeout|connection refused)",
        "Check the route to the server's API port, and any firewall or proxy on the way.",
    ),
    (rf"level=error|^E\d{{4}} |{_NOT_INFO}[Ff]ailed", ""),
)


def read(unit: str, since: float) -> list[str]:
    """The lines that name a cause, and the last few, without secrets."""
    lines = _lines("--unit", unit, "--since", f"@{max(since, 0):.3f}")
    tail = lines[-_LINES_KEPT:]
    line = cause(lines)
    return tail if line in tail or not line else [line, *tail]


def has_ended(invocation: str) -> bool:
    return any(map(_ENDING.search, _lines(f"_SYSTEMD_INVOCATION_ID={invocation}")))


def is_lasting(lines: Sequence[str]) -> bool:
    """Whether every start on the same files must end in the same way."""
    return bool(re.search(_BAD_FLAG, cause(lines)))


def explain(unit: str, lines: Sequence[str]) -> str:
    line, remedy = cause_and_remedy(lines)
    said = f"The journal says: {line}\n{remedy or _MEND}" if line else "The journal names no error."
    return f"{said} `journalctl -u {unit}` on the device has the rest."


def redact(line: str) -> str:
    line = re.sub(r"(K10[0-9a-f]+::)[^\s\"']+", r"\1********", line)
    return re.sub(r"(://)[^/\s@]+@", r"\1********@", line)


def cause(lines: Sequence[str]) -> str:
    return cause_and_remedy(lines)[0]


def _lines(*match: str) -> list[str]:
    text = commands.ask("journalctl", "--no-pager", "--quiet", "--lines", str(_LINES_READ), "--output", "cat", *match)
    return [redact(line) for line in text.splitlines()]


def cause_and_remedy(lines: Sequence[str]) -> tuple[str, str]:
    """An error that we do not know has no remedy."""
    if endings := [line for line in lines if _ENDING.search(line)]:
        return endings[-1], next((remedy for pattern, remedy in _CAUSES if re.search(pattern, endings[-1])), "")
    for pattern, remedy in _CAUSES:
        for line in reversed(lines):
            if re.search(pattern, line):
                return line, remedy
    return "", ""
