"""Finding out from the journal why K3s does not come up."""

from __future__ import annotations

import re
from typing import Sequence

from .. import commands

_LINES_READ = 500
_LINES_KEPT = 20
_CRASH_REMEDY = "K3s crashes on this device. Try another release."

# The first pattern that matches any line names the cause.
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
    (r"flag provided but not defined|unknown flag", "Take that setting out of k3s_config or config.yaml.d."),
    (r"certificate has expired or is not yet valid", "Set the clocks of this device and its server."),
    (r"level=fatal", "Mend that and run again."),
    (r"^(panic|fatal error|SIG[A-Z]+): ", _CRASH_REMEDY),
    (r"code=(dumped|killed), status=\d+/(SEGV|ILL|BUS|ABRT)", _CRASH_REMEDY),
    (
        r"failed to get CA certs|no route to host|i/o timeout|connection refused",
        "Check the route to the server's API port, and any firewall or proxy on the way.",
    ),
    (r"level=error|^E\d{4} |[Ff]ailed", "Mend that and run again."),
)


def read(unit: str, since: float) -> list[str]:
    """The lines that name a cause, and the last few, without secrets."""
    options = ("--unit", unit, "--since", f"@{int(since)}", "--lines", str(_LINES_READ), "--output", "cat")
    lines = [redact(line) for line in commands.ask("journalctl", "--no-pager", "--quiet", *options).splitlines()]
    tail = lines[-_LINES_KEPT:]
    cause, _remedy = _cause(lines)
    return tail if cause in tail or not cause else [cause, *tail]


def explain(unit: str, lines: Sequence[str]) -> str:
    cause, remedy = _cause(lines)
    said = f"The journal says: {cause}\n{remedy}" if cause else "The journal names no error."
    return f"{said} `journalctl -u {unit}` on the device has the rest."


def redact(line: str) -> str:
    line = re.sub(r"(K10[0-9a-f]+::)[^\s\"']+", r"\1********", line)
    return re.sub(r"(://)[^/\s@]+@", r"\1********@", line)


def _cause(lines: Sequence[str]) -> tuple[str, str]:
    for pattern, remedy in _CAUSES:
        for line in reversed(lines):
            if re.search(pattern, line):
                return line, remedy
    return "", ""
