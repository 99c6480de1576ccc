"""What an upgrade knows of a cluster before it asks the API: the hosts' variables, and what the devices said."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..._base.findings import Finding
from ..site.state import Cluster, RunState, Table
from . import checks
from .checks import Host
from .settings import HostSettings, Request, request


@dataclass(frozen=True)
class Survey:
    hosts: list[Host]
    request: Request
    findings: list[Finding]


def host_settings(state: RunState) -> Table[HostSettings]:
    """Of the hosts in the run, and of their servers."""
    return state.table("upgrade-settings")


def survey_cluster(state: RunState, name: str) -> Survey:
    cluster, lead, settings = state.clusters[name], state.leads[name], host_settings(state)
    hosts = [_host(state, host, settings[host]) for host in cluster.playing]
    asked = request(
        [settings[host].override for host in cluster.playing],
        # A pin on the servers holds also where --limit leaves them out.
        [settings[host].pin for host in (*cluster.playing, *cluster.servers)],
        bundled=settings[lead.server if lead.in_play else cluster.playing[0]].bundled,
    )
    return Survey(hosts, asked, [*asked.findings, *checks.installations(hosts, lead.states)])


def left_down(state: RunState, cluster: Cluster) -> Mapping[str, str | None]:
    """Where no server is healthy, those whose binary is on trial, each with the snapshot that its trial names.

    The Nodes' journals cannot be read then, so the devices' notes decide.
    """
    if any(k3s and k3s["healthy"] for k3s in state.leads[cluster.name].states.values()):
        return {}
    readings = {server: state.reading(server) for server in cluster.servers if server in cluster.playing}
    return {name: trial["snapshot"] for name, it in readings.items() if it and (trial := it.installed["trial"])}


def _host(state: RunState, name: str, own: HostSettings) -> Host:
    place, reading = state.places[name], state.reading(name)
    if not reading:
        raise LookupError(f"{name} was not read, and its cluster is planned all the same")
    k3s = reading.facts["k3s"]
    return Host(
        name,
        k3s["config"].get("node-name", place.node_name),
        place.role,
        k3s,
        cgroup_version=reading.facts["cgroup"]["version"],
        switching=bool(reading.installed["trial"]),
        drain=own.drain,
        may_evict=own.may_evict,
        bundled=own.bundled,
    )
