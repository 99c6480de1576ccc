"""The settings with which a node founds its cluster or finds it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import config_keys
from .config import Config, api_port, https_url
from .servers import States

_BOOTSTRAP_KEYS = ("cluster-init", "server")


@dataclass(frozen=True)
class Peers:
    """A cluster's servers: what they said, their addresses in the inventory, and the address in front of them."""

    states: States
    addresses: Sequence[str]
    fixed_address: str | None
    external_datastore: bool
    # Where it is not the one on which the servers listen.
    fixed_port: int | None = None


def agent_url(running: Config, lead: Config, peers: Peers) -> str:
    if peers.fixed_address:
        return https_url(peers.fixed_address, peers.fixed_port or api_port(lead))
    return _server_url(running, lead, peers)


def from_lead(lead: Config) -> dict[str, Any]:
    """What a cluster keeps once it is founded, so that a new server need not be told."""
    return {key: lead[key] for key in config_keys.MUST_AGREE & (config_keys.FIXED | config_keys.STICKY) if key in lead}


def with_bootstrap(config: Config, running: Config, lead: Config | None, peers: Peers) -> dict[str, Any]:
    """For a server. `running` is empty unless it has joined, and `lead` is None if it leads itself."""
    if not running and not lead and _encrypts_by_default(config, peers):
        config = {"secrets-encryption": True, **config}
    rest = {key: value for key, value in config.items() if key not in _BOOTSTRAP_KEYS}
    if peers.external_datastore:
        return rest
    if lead and (not running or "server" in running):
        return rest | {"server": _server_url(running, lead, peers)}
    if "server" in running:
        return rest | {"server": running["server"]}
    return rest | {"cluster-init": True} if len(peers.states) > 1 else dict(config)


def uses_etcd(server: Config) -> bool:
    return any(server.get(key) for key in _BOOTSTRAP_KEYS)


def _encrypts_by_default(config: Config, peers: Peers) -> bool:
    """Only where the datastore is sure to be new. K3s saves the key there only as it founds the cluster."""
    states = filter(None, peers.states.values())
    is_used = any(each["joined"] or each["foreign_files"] or each["datastore"] in ("etcd", "sqlite") for each in states)
    has_own = any("encryption-provider-config" in argument for argument in config.get("kube-apiserver-arg", []))
    return not (is_used or has_own or peers.external_datastore)


def _server_url(running: Config, lead: Config, peers: Peers) -> str:
    """A node that has joined learns of all servers, so it keeps the one that it names and is spared a restart."""
    port, current = api_port(lead), running.get("server")
    advertised = [state["config"].get("advertise-address", "") for state in peers.states.values() if state]
    known = {https_url(address, port) for address in (*peers.addresses, *advertised)}
    if current and len(peers.states) > 1 and (current in known or None in peers.states.values()):
        return str(current)
    return https_url(lead["advertise-address"], port)
