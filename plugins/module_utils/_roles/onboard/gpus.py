"""The plans for a cluster's GPU hosts, which depend on what the cluster and the driver's repositories have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..._base.findings import Finding
from ..._gpu import installation, runtime, sources, toolkit
from ..._node import gpu_software
from ..._node.gpu_software import Software
from .hosts import Host


@dataclass
class GpuPlanner:
    """`configs` has the config that K3s is to run with, for the hosts on which that is planned."""

    hosts: Sequence[Host]
    server: Host
    configs: Mapping[str, Mapping[str, Any]]

    def question(self) -> dict[str, dict[str, Any]]:
        """For one host to ask, and only where something would change or be refused."""
        plans = (
            (host, toolkit.plan_toolkit(self._request(host), host.facts)) for host in self.hosts if not host.faults
        )
        concerned = [
            (host, plan) for host, plan in plans if plan.kind and (plan.due or any(it.blocking for it in plan.findings))
        ]
        repositories = {
            url: host.facts["os"]["family"]
            for host, plan in concerned
            if plan.driver_transactions and not host.variables["k3s_bundle"] and (url := _repository(host))
        }
        is_up = bool(self.server.reading and self.server.facts["k3s"]["healthy"])
        if not (repositories or (concerned and is_up)):
            return {}
        return {concerned[0][0].name: {"cluster": is_up, "repositories": repositories}}

    def count(self, host: Host) -> toolkit.Plan:
        """For a run that changes no host, and needs only to know what each is to offer."""
        return toolkit.plan_toolkit(self._request(host), host.facts)

    def plan(self, host: Host) -> tuple[toolkit.Request, toolkit.Plan]:
        request = self._request(host)
        findings: list[Finding] = []
        kind = toolkit.gpu_kind(host.facts, request.ignored_cards) if request.enabled else None
        if kind:
            request, findings = self._in_cluster(host, kind, request)
        plan = toolkit.plan_toolkit(request, host.facts)
        if plan.isolated and not self._isolates:
            problem = f"nvidia_toolkit_isolation is off for the server {self.server.name}, and so for the device plugin"
            findings.append(Finding("config", problem, "Turn it off for this host too.", code="invalid_input"))
        return request, replace(plan, findings=findings + plan.findings)

    def settings(self) -> dict[str, Any]:
        """For the step that installs the charts. Whichever host leads it, the server's variables count."""
        given = self.server.variables
        return {
            "isolates": self._isolates,
            "warns_of_sharers": given["nvidia_toolkit_isolation"] is None,
            "take_over": {kind: given[it] for kind, it in installation.TAKE_OVER.items()},
        }

    @property
    def _isolates(self) -> bool:
        """The device plugin has one way for the whole cluster, which the server's variable decides."""
        return self.server.variables["nvidia_toolkit_isolation"] is not False

    @cached_property
    def _answers(self) -> Mapping[str, Any]:
        return next((host.notes["nvidia"] for host in self.hosts if "nvidia" in host.notes), {})

    @cached_property
    def _nodes(self) -> Mapping[str | None, list[str]]:
        """By their kind of GPU."""
        found = defaultdict(list)
        for host in (host for host in self.hosts if not host.faults):
            found[self.count(host).kind].append(host.node_name)
        return found

    def _request(self, host: Host) -> toolkit.Request:
        config = self.configs.get(host.name) or host.facts["k3s"]["config"]
        return replace(
            host.toolkit_request(), k3s_config={key: config[key] for key in runtime.K3S_KEYS if key in config}
        )

    def _in_cluster(self, host: Host, kind: str, request: toolkit.Request) -> tuple[toolkit.Request, list[Finding]]:
        request = replace(request, branches=self._answers.get("branches", {}).get(_repository(host)))
        software: Software | None = self._answers.get("software")
        if not software:
            return self._unseen(host, request)
        request = replace(request, sharers=software["sharers"])
        foreign, variable = gpu_software.serving(software, kind), installation.TAKE_OVER[kind]
        if not foreign or not self.server.variables[variable]:
            return replace(request, foreign=foreign), []
        if finding := installation.why_not_taken(software, kind, self._nodes[kind], self.server.in_play):
            return replace(request, foreign=foreign), [finding]
        return request, []

    def _unseen(self, host: Host, request: toolkit.Request) -> tuple[toolkit.Request, list[Finding]]:
        """A cluster that another installer made may have an operator of its own, so its hosts wait until it answers."""
        may_have_one = self._answers.get("failure") or (self.server.reading and self.server.is_anothers)
        if not may_have_one or host.facts["k3s"]["nvidia_config"] or not toolkit.plan_toolkit(request, host.facts).due:
            return request, []
        why = self._answers.get("failure") or "its server's API does not answer"
        problem = (
            f"its GPUs are left as they are, since the cluster's own NVIDIA software could not be looked for: {why}"
        )
        return replace(request, enabled=False), [Finding("gpus", problem, "Run again once it answers.", blocking=False)]


def _repository(host: Host) -> str | None:
    facts = host.facts
    source = sources.driver_source(host.variables["nvidia_toolkit_driver_repo_url"], facts["os"], facts["machine"])
    return source.url if source else None
