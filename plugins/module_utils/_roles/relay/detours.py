"""Other ways to a gateway that has not dialled in where the inventory says: at first, and for a move. No I/O."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._base.errors import InvalidInput
from ..._input.fields import whole_number
from ..._node.relay import admissions
from ..._providers.ssh import values
from ..._providers.ssh.routes import Hop, proxy_option
from ..site.logins import option_in, words_of

DIRECT = "ProxyCommand=none"
_PROXY = "ProxyCommand="
_FOR_PEOPLE = ". Colleagues' tunnels lead there, so run access for them again afterwards"
# In /proc/net/tcp, on either byte order.
_LISTENING = re.compile(r"(?:0100007F|7F000001):([0-9A-F]{4}) 0{8}:0000 0A")


@dataclass(frozen=True)
class Gateway:
    """`address` is where it would be dialled directly. `via` and `via_port` are the user's variables, as text."""

    name: str
    address: str
    relay: str
    port: int
    ssh_arguments: str
    relay_user: str
    via: str = ""
    via_port: str = ""


@dataclass(frozen=True)
class Detour:
    proxy: str
    words: str


def choose(gateways: Sequence[Gateway], answers: Mapping[str, str]) -> dict[str, Detour]:
    """`answers` has, for each relay that was asked, its file of keys and its /proc/net/tcp."""
    # Among identical sites, an address says nothing of which gateway answers at it.
    namesakes, chosen = Counter(gateway.address for gateway in gateways), {}
    for gateway in gateways:
        detour = _asked_for(gateway) if gateway.via else _by_the_relay(gateway, answers.get(gateway.relay))
        if detour and (detour.proxy != DIRECT or namesakes[gateway.address] == 1):
            chosen[gateway.name] = detour
        elif gateway.via:
            raise InvalidInput(
                f"site_relay_via is direct, but {gateway.name} and another gateway of this run are both at "
                f"{gateway.address}. Use --limit for the site whose network you are on."
            )
    return chosen


def rerouted(arguments: str, proxy: str, through_gateway: bool) -> str:
    """ssh keeps the first ProxyCommand that it gets. A worker's is the gateway's login, so ours goes into that."""
    first = shlex.join(["-o", proxy])
    if not through_gateway:
        return f"{first} {arguments}"
    jump = option_in(words_of(arguments), "ProxyCommand").removeprefix("ssh ")
    return shlex.join(["-o", f"{_PROXY}ssh {first.replace('%', '%%')} {jump}"]) + f" {arguments}"


def _direct(gateway: Gateway, why: str) -> Detour:
    return Detour(DIRECT, f"directly, at {gateway.address}{why}")


def _by_the_relay(gateway: Gateway, answer: str | None) -> Detour | None:
    """A gateway that has dialled in before and is silent now is down. Its address may be anyone's from here."""
    if answer is None:
        return None
    own = admissions.admitted(answer).get(gateway.name)
    listening = {int(port, 16) for port in _LISTENING.findall(answer)}.intersection(own.ports if own else ())
    # If both listen, a move has failed because the new port is another program's.
    if others := listening - {gateway.port}:
        port, proxy = min(others), option_in(words_of(gateway.ssh_arguments), "ProxyCommand")
        earlier = proxy.replace(f" -W 127.0.0.1:{gateway.port} ", f" -W 127.0.0.1:{port} ")
        return Detour(f"{_PROXY}{earlier}", f"at its earlier port {port} on the relay{_FOR_PEOPLE}")
    return None if listening or (own and own.has_dialled_in) else _direct(gateway, ", since it has never dialled in")


def _asked_for(gateway: Gateway) -> Detour:
    if gateway.via.lower() == "direct":
        return _direct(gateway, "")
    try:
        user, address, ssh_port = values.login_parts(gateway.via)
    except InvalidInput as error:
        raise InvalidInput(f"site_relay_via, unless it is the word direct, {error}") from None
    try:
        port = values.port(whole_number(gateway.via_port)) if gateway.via_port else gateway.port
    except InvalidInput as error:
        raise InvalidInput(f"site_relay_via_port {error}") from None
    # It gets the key of the relay that the inventory names, and the same file of host keys.
    usual = words_of(option_in(words_of(gateway.ssh_arguments), "ProxyCommand").replace("%%", "%"))
    settings = ((name, option_in(usual, name)) for name in ("IdentityFile", "UserKnownHostsFile"))
    more = [f"{name}={value}" for name, value in settings if value and value != "/dev/null"]
    hop = Hop("", "", address, user or gateway.relay_user, ssh_port)
    return Detour(proxy_option(hop, None, port, more), f"through {address}, at the port {port} there")
