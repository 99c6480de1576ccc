"""How ssh reaches a device, and the arguments that say so."""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import plain_name
from ..devices.model import SecretKey
from . import values

_JUMP_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
)
# A shared connection from the user's ssh_config goes by address, and would skip the host key check.
# Not as -o: if Ansible sees that option's name anywhere, it stops sharing its own connections.
_UNSHARED = ("-S", "none")


@dataclass(frozen=True, slots=True)
class Hop:
    """One SSH login. `key` is a path, a key still in its Secret, or None for ssh's own choice."""

    device: str
    site: str
    address: str
    user: str
    port: int | None = None
    host_key: str | None = None
    key: str | SecretKey | None = None
    instance_id: str | None = None

    @property
    def alias(self) -> str:
        """The name that the host key is filed under, since addresses repeat from site to site."""
        # A cloud node that is made again has its old name and a new key.
        return ".".join(filter(None, (self.instance_id, self.device, self.site, "accelfleet")))


@dataclass(frozen=True, slots=True)
class Route:
    target: Hop
    gateway: Hop | None = None
    known_hosts_file: str | None = None

    @property
    def needs_secret(self) -> bool:
        return any(hop and isinstance(hop.key, SecretKey) for hop in (self.target, self.gateway))


def common_args(route: Route) -> str:
    """The value of ansible_ssh_common_args. Ansible itself adds the target's user, port and key."""
    arguments = shlex.join(_as_arguments(_login_options(route.target, route.known_hosts_file)))
    return f"{arguments} {_jump_argument(route.gateway, route.known_hosts_file)}" if route.gateway else arguments


def identity_file(hop: Hop) -> str | None:
    """The key's path as ssh's IdentityFile option takes it."""
    return _without_tokens(hop.key) if isinstance(hop.key, str) else None


def control_path(route: Route) -> str:
    """Ansible's default goes by address, so it would hand one site's connection to another."""
    hops = [(hop.alias, hop.address, hop.port, hop.host_key) for hop in (route.target, route.gateway) if hop]
    return f"%(directory)s/{hashlib.sha256(repr(hops).encode()).hexdigest()[:16]}-%%r"


def _login_options(hop: Hop, known_hosts_file: str | None) -> list[str]:
    options = [f"StrictHostKeyChecking={'yes' if hop.host_key else 'accept-new'}", f"HostKeyAlias={hop.alias}"]
    # Else a device that loses power in the middle of a task holds up the whole run.
    options.append("ServerAliveInterval=20")
    if hop.host_key:
        options += [
            f"KnownHostsCommand=/bin/echo {hop.alias} {hop.host_key}",
            "UserKnownHostsFile=/dev/null",
            "GlobalKnownHostsFile=/dev/null",
        ]
    elif known_hosts_file:
        options.append(f'UserKnownHostsFile="{_without_tokens(known_hosts_file)}"')
    if isinstance(hop.key, str):
        # Else a well-stocked agent uses up the server's MaxAuthTries before this key gets its turn.
        options.append("IdentitiesOnly=yes")
    return options


@lru_cache(maxsize=1024)
def _jump_argument(gateway: Hop, known_hosts_file: str | None) -> str:
    # ProxyJump would pass none of these options to the gateway's login.
    options = [*_login_options(gateway, known_hosts_file), *_JUMP_OPTIONS]
    if key := identity_file(gateway):
        options.append(f'IdentityFile="{key}"')
    port = ["-p", str(gateway.port)] if gateway.port else []
    login = shlex.join(["ssh", *_UNSHARED, *_as_arguments(options), "-l", gateway.user, *port])
    return shlex.join(["-o", f'ProxyCommand={_without_tokens(login)} -W "[%h]:%p" {gateway.address}'])


def _as_arguments(options: list[str]) -> list[str]:
    return [argument for option in options for argument in ("-o", option)]


def _without_tokens(text: str) -> str:
    return text.replace("%", "%%")


def route_as_data(route: Route) -> dict[str, Any]:
    return {
        "target": _hop_as_data(route.target),
        "gateway": route.gateway and _hop_as_data(route.gateway),
        "known_hosts_file": route.known_hosts_file,
    }


def _hop_as_data(hop: Hop) -> dict[str, Any]:
    data: dict[str, Any] = {"device": hop.device, "site": hop.site, "address": hop.address, "user": hop.user}
    if hop.port:
        data["port"] = hop.port
    if hop.host_key:
        data["host_key"] = hop.host_key
    if hop.instance_id:
        data["instance_id"] = hop.instance_id
    if isinstance(hop.key, SecretKey):
        data["secret"] = {part: value for part in SecretKey.__slots__ if (value := getattr(hop.key, part))}
    elif hop.key:
        data["key_file"] = hop.key
    return data


def route_from_data(data: Any) -> Route:
    """Undo route_as_data. The values are checked again, as anything may have set the variable."""
    try:
        return Route(
            target=_hop_from_data(data["target"]),
            gateway=_hop_from_data(data["gateway"]) if data["gateway"] else None,
            known_hosts_file=values.file_path(data["known_hosts_file"]) if data["known_hosts_file"] else None,
        )
    except (KeyError, TypeError, ValueError):
        raise InvalidInput("is not a route. Pass the host's accelfleet_ssh variable unchanged.") from None


def _hop_from_data(data: Mapping[str, Any]) -> Hop:
    key: str | SecretKey | None = None
    if "secret" in data:
        key = SecretKey(**{part: str(value) for part, value in dict(data["secret"]).items()})
    elif "key_file" in data:
        key = values.file_path(data["key_file"])
    return Hop(
        device=plain_name(data["device"]),
        site=plain_name(data["site"]),
        address=values.host(data["address"]),
        user=values.username(data["user"]),
        port=values.port(int(data["port"])) if "port" in data else None,
        host_key=values.host_key(data["host_key"]) if "host_key" in data else None,
        key=key,
        instance_id=plain_name(data["instance_id"]) if "instance_id" in data else None,
    )
