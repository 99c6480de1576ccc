"""Why a gateway behind a relay does not answer. ssh hides what went wrong in a jump, so that is tried by itself."""

from __future__ import annotations

import re
import subprocess

from ..._base.findings import Finding
from ..site import failures
from ..site.logins import option_in, words_of

_SECONDS = 20
_LOST_IN_THE_JUMP = re.compile("UNKNOWN port 65535|banner exchange")
_DOWN = (
    "If the site is up and online, it dials in again by itself within a minute or two. After a change of "
    "relay_port, run onboard. A gateway that is new or re-imaged needs that from its own network, with --limit for "
    "its site and -e site_relay_via=direct."
)
_DIRECT = (
    "Run this from the site's own network, or give the gateway a public_ip. "
    "If it dials out to another relay, name that one in site_relay_via."
)


def explain(said: str, arguments: str, address: str, port: int) -> Finding | None:
    """For a host that the devices inventory reaches through no gateway. None if no relay is to blame."""
    words = words_of(arguments)
    proxy = option_in(words, "ProxyCommand")
    if not proxy or not option_in(words, "HostKeyAlias").endswith(".accelfleet"):
        return None
    if proxy == "none":
        is_silent = "connect to host" in said
        return _finding(f"this run dials it directly, and gets no answer at {address}", _DIRECT) if is_silent else None
    if not _LOST_IN_THE_JUMP.search(said):
        return None
    tokens = {"%": "%", "h": address, "p": str(port)}
    command = words_of(re.sub("%([%hp])", lambda found: tokens[found[1]], proxy))
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        return judge("open failed: no answer", command)
    return None if done.stdout.startswith(b"SSH-") else judge(done.stderr.decode(errors="replace"), command)


def judge(said: str, command: list[str]) -> Finding:
    """`said` is what the login to the relay, `command`, wrote to stderr."""
    relay, onward = command[-1], command[command.index("-W") + 1]
    if "administratively prohibited" in said:
        problem = f"its relay {relay} does not let us forward to {onward}"
        return _finding(problem, "Allow that in the relay's sshd_config: AllowTcpForwarding and PermitOpen.")
    if "open failed" in said or not said.strip():
        if onward.startswith("127.0.0.1:"):
            return _finding(f"it has not dialled in: nothing answers at {onward} on its relay {relay}", _DOWN)
        return _finding(
            f"its relay {relay} gets no answer from it at {onward}", "Check that it is on, and its address."
        )
    (found,) = failures.unreachable(said, ssh_arguments=f"-o HostKeyAlias={option_in(command, 'HostKeyAlias')}")
    remedy = "Check the user in relay, and relay_key_file." if "login was refused" in found.problem else found.remedy
    return _finding(f"its relay {relay} cannot be reached: {found.problem}", remedy)


def _finding(problem: str, remedy: str) -> Finding:
    return Finding("unreachable", problem, remedy, code="unreachable")
