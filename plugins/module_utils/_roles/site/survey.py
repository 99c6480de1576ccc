"""Each host's place in its cluster, why some did not answer, and the server that a cluster's work goes through."""

from __future__ import annotations

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..._k3s import servers
from ..._k3s.config import api_port
from . import failures
from .failures import Failure
from .rollout import Team, blocked_by
from .state import Cluster, Lead, Place, RunState, Unread

# By host: a Finding, if its relay has said why it does not answer.
RELAY_CAUSES = "relay-causes"
NOT_READ = Failure("it took no part in the role. Run again with it in the play.", "not_found")


def place(host: str, cluster: Cluster, variable: Callable[[str], Any], server_ssh_port: int) -> Place:
    device, is_server = variable("accelfleet_device") or {}, host in cluster.servers
    usual = device.get("schedulable", not is_server or cluster.hosts == cluster.servers)
    first_server = {"address": cluster.server_addresses[0], "ports": [api_port({}), server_ssh_port]}
    return Place(
        cluster.name,
        "server" if is_server else "agent",
        cluster.servers,
        str(variable("k3s_node_name") or host.lower()),
        is_schedulable(variable("k3s_schedulable"), usual),
        device.get("gateway"),
        device.get("launched"),
        None if host == cluster.servers[0] else first_server,
        str(variable("ansible_ssh_common_args") or ""),
    )


def is_schedulable(given: Any, usual: bool) -> bool:
    return usual if given in (None, "") else bool(boolean(given, strict=False))


def seconds_to_try(place: Place | None, unread: Unread, ssh_timeout: int, boot_timeout: int) -> int:
    """A cloud reports a machine as running before its sshd is up, and before cloud-init has made its user."""
    patience = ssh_timeout if unread.failure is None else 0
    if not (place and place.launched):
        return patience
    age = datetime.now(UTC) - datetime.fromisoformat(place.launched[:19]).replace(tzinfo=UTC)
    return max(patience, boot_timeout if age.total_seconds() < 2 * boot_timeout else 0)


def choose_server(state: RunState, cluster: Cluster, avoid: Collection[str]) -> Lead:
    readings = {server: state.reading(server) for server in cluster.servers}
    states = {server: reading.facts["k3s"] if reading else None for server, reading in readings.items()}
    server = servers.choose(states, cluster.playing, avoid)
    return Lead(server, server in cluster.playing, states)


def why_unread(state: RunState, host: str) -> Failure | None:
    unread = state.readings.get(host)
    if not isinstance(unread, Unread):
        return None
    if not unread.failure and (of_relay := state.table(RELAY_CAUSES).get(host)):
        return failures.of_findings([of_relay])
    # An agent outside the play has no place.
    gateway = own.gateway if (own := state.places.get(host)) else None
    answers = not is_silent(state, gateway) if gateway and gateway in state.readings else None
    login = (own.ssh_arguments, own.jump_difference) if own else ("", None)
    return unread.failure or failures.of_findings(failures.unreachable(unread.said, gateway, answers, *login))


def not_worth_trying(state: RunState, host: str, place: Place, needs_server: bool) -> Unread | None:
    """Each further host of a dead site would cost a timeout of its own. Servers and gateways are read first."""
    if place.gateway and place.gateway != host and is_silent(state, place.gateway):
        return Unread("")
    if needs_server and place.role == "agent" and all(is_silent(state, server) for server in place.servers):
        return Unread("", blocked_by(place.servers[0], Team([host], place.servers[0], place.servers)))
    return None


def is_silent(state: RunState, host: str) -> bool:
    found = state.readings.get(host)
    return isinstance(found, Unread) and found.failure is None
