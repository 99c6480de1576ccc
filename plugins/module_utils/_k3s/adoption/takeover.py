"""The rule of adoption: a node runs with what it ran with, but for what its variables ask. Our defaults stay out."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..._base.findings import Finding
from ..._node.facts.model import K3sFacts, NodeFacts
from ..._node.k3s.layout import ADOPTED, LEFT_TO_K3S
from .. import config_keys, families
from ..config import Config, api_port
from .settings import Adopted

_IN_OTHER_FILES = (*config_keys.SECRETS, "node-label", "node-taint")
_OF_ONE_DEVICE = (
    *("node-ip", "node-external-ip", "node-external-dns", "node-internal-dns", "flannel-iface", "advertise-address"),
    *("bind-address", "apiserver-bind-address", "cluster-init", "data-dir", "disable-etcd", "node-label", "node-taint"),
)
_FOR_NEW_SERVERS = config_keys.CLUSTER_WIDE | (config_keys.OF_ROLE["server"] - config_keys.OF_ROLE["agent"])


@dataclass(frozen=True)
class Takeover:
    """`given` is k3s_config over the adopted settings, and `named` the keys of k3s_config. The lead has no `lead`."""

    adopted: Adopted
    role: str
    facts: NodeFacts
    given: Config
    named: Collection[str]
    lead: Config

    @property
    def is_due(self) -> bool:
        return bool(self.facts["k3s"]["foreign_files"])

    @property
    def is_of_earlier_release(self) -> bool:
        """That gave the node our unit and defaults. To take them away now would be a change too."""
        return self.adopted.unit is None

    @cached_property
    def k3s(self) -> K3sFacts:
        """The facts as they would be had we installed it."""
        k3s, settings = self.facts["k3s"], self.adopted.settings
        if not self.is_due:
            return k3s
        implied = self._implied(settings)
        config = {key: value for key, value in settings.items() if key not in _IN_OTHER_FILES}
        config = {**implied, **config, **self._server, "node-name": self.adopted.node_name, **self._record}
        config[LEFT_TO_K3S] = sorted(implied.keys() - settings.keys())
        secret_keys = sorted(config_keys.SECRETS & settings.keys())
        return {**k3s, "foreign_files": [], "config": config, "secret_config_keys": secret_keys}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """`given`, and what K3s works out itself. The node's address stays: etcd knows its members by that."""
        running, implied = self.k3s["config"], self._implied(self.given)
        is_chosen = self._may_choose_address and "node-ip" in implied
        if "node-ip" in running and not is_chosen and "node-ip" not in self.named:
            implied = self._implied({"node-ip": running["node-ip"], **self.given})
        kept = {key: running[key] for key in implied.keys() & running.keys() & config_keys.FIXED}
        # An earlier release made settings of these, and the cluster has run with them since.
        made = self.adopted.unbound if self.is_of_earlier_release else frozenset()
        kept |= {key: running[key] for key in made & running.keys() - {*self.named}}
        return {**implied, **kept, **self.given}

    def findings(self, node_ip: str | None) -> list[Finding]:
        """`node_ip` is the variable k3s_node_ip."""
        remarks, own = {}, self.settings.get("node-ip", [])
        if node_ip and own and node_ip not in own and "node-ip" not in self.named:
            problem = f"k3s_node_ip (a device's privateIp) is {node_ip}, but this node keeps its address {own[0]}"
            remarks[problem] = "To move an agent, set node-ip in its k3s_config."
        if self.is_due and self.facts["os"]["selinux"] and "selinux" not in self.given:
            remarks["this host has SELinux, and K3s does not use it"] = "To confine pods, set selinux in k3s_config."
        own_findings = [Finding("adoption", problem, remedy, blocking=False) for problem, remedy in remarks.items()]
        return [*self.adopted.findings, *(self.adopted.remarks if self.is_due else ()), *own_findings]

    def hold(self, planned: Config, names: Collection[str], joins_elsewhere: bool) -> dict[str, Any]:
        """`planned` less what nobody asked for. `names` are asked for in the certificate."""
        if self.is_of_earlier_release:
            return dict(planned)
        running, theirs = self.k3s["config"], self.adopted.settings
        cannot_go = running.keys() & (config_keys.FIXED | config_keys.STICKY)
        keys = {*self.settings, *cannot_go, "node-name", "node-ip", "advertise-address", "server"} - {"tls-san"}
        config = {key: value for key, value in planned.items() if key in keys} | self._record
        if self.k3s["datastore"] == "sqlite" and planned.get("cluster-init"):
            # The inventory has more servers than SQLite serves.
            config["cluster-init"] = True
        elif "cluster-init" in theirs and "cluster-init" not in self.named:
            config["cluster-init"] = running.get("cluster-init", theirs["cluster-init"])
        if self.role == "server" and ("tls-san" in self.given or names):
            listed = self.given.get("tls-san", [])
            config["tls-san"] = [*listed, *sorted({*names} - {*",".join(listed).split(",")})]
        if not joins_elsewhere and self._server.items() <= running.items() and not self._port_has_moved:
            config |= self._server
        left = {*running.get(LEFT_TO_K3S, ())} & config.keys() - self.given.keys()
        if not self._may_choose_address:
            left -= {"node-ip", "advertise-address"}
        return config | ({LEFT_TO_K3S: sorted(left)} if left else {})

    @property
    def _server(self) -> dict[str, str]:
        return {"server": self.adopted.server} if self.adopted.server else {}

    @property
    def _record(self) -> dict[str, Any]:
        """For servers that have no originals to read. A secret's value is null."""
        shared = (key for key in self.adopted.settings if key not in _OF_ONE_DEVICE)
        record = {key: None if key in config_keys.SECRETS else self.adopted.settings[key] for key in shared}
        return {ADOPTED: record} if self.role == "server" and not self.adopted.was_ours else {}

    @property
    def _port_has_moved(self) -> bool:
        return ADOPTED in self.lead and api_port(self.lead) != api_port(self.lead[ADOPTED])

    @property
    def _may_choose_address(self) -> bool:
        """Whether the choice was K3s's, and k3s_config does not change it."""
        before, after = (self._addresses(each) for each in (self.adopted.settings, self.given))
        is_written = "node-ip" not in {*self.k3s["config"].get(LEFT_TO_K3S, ()), *self.adopted.settings}
        return before == after and not is_written

    def _addresses(self, settings: Config) -> list[str]:
        found = families.chosen_by_k3s(settings, self.facts["network"])
        if settings.get("node-ip") or not found:
            return found
        # Beside IPv4 pods an IPv6 address means little, and may change every day.
        used = {*map(families.family, families.ranges(self.lead or settings, found[0])["cluster-cidr"])}
        return [address for address in found if families.family(address) in used] or found

    def _implied(self, settings: Config) -> dict[str, Any]:
        own = self._addresses(settings)
        implied: dict[str, Any] = {"node-ip": own} if own else {}
        if self.role == "server":
            implied |= families.ranges(settings, next(iter(own), ""))
            advertised = [*settings.get("node-external-ip", []), *own]
            implied |= {"advertise-address": advertised[0].partition(",")[0]} if advertised else {}
            # A server that has etcd's data needs no flag to find its cluster.
            if self.facts["k3s"]["datastore"] == "etcd" and not self.adopted.server:
                implied["cluster-init"] = True
        return implied


def inherited(
    k3s: K3sFacts, lead: Config, given: Config, named: Collection[str]
) -> tuple[dict[str, Any], list[Finding]]:
    """For a server of an adopted cluster that was not adopted itself: it is new, or was restored on a bare device."""
    record: Mapping[str, Any] | None = k3s["config"].get(ADOPTED) if k3s["joined"] else None
    if not k3s["joined"] and ADOPTED in lead:
        record = {key: value for key, value in lead[ADOPTED].items() if key in _FOR_NEW_SERVERS}
    if record is None:
        return dict(given), []
    taken = {key: value for key, value in record.items() if key not in named}
    findings = [
        Finding("adoption", f"the cluster's servers were adopted with {key}", "Give it in k3s_config.", code="conflict")
        for key, value in taken.items()
        if value is None
    ]
    if not k3s["joined"] and (paths := sorted({*re.findall(r"""[='"](/[^\s'",]+)""", str(taken))})):
        problem = f"this server takes the adopted servers' settings, which name {', '.join(paths)}"
        findings.append(Finding("adoption", problem, "K3s needs those that it reads on this device too.", False))
    return {**{key: value for key, value in taken.items() if value is not None}, **given, ADOPTED: record}, findings
