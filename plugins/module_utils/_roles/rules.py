"""The rules that roles call, with plain data in and out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

from .._base.errors import InvalidInput
from .._base.findings import Finding
from .._clusters import discovery_summary
from .._gpu import driver, toolkit
from .._input import misspellings, variables
from .._k3s import config, plan, removal, servers
from .._k3s.adoption import k3s_ansible, settings
from .._k3s.network.plan import layouts as network_layouts
from .._node.facts.model import NodeFacts
from .._providers.catalog import refreshing
from .autoscale import summary as autoscale_summary
from .awx.rules import RULES as _AWX_RULES
from .backup import certificates
from .backup import summary as backup_summary
from .bundle import devices as bundle_devices
from .bundle import summary as bundle_summary
from .onboard import summary
from .preflight import checks
from .removal import reset
from .removal import summary as removal_summary
from .restore import plan as restore_plan
from .restore import summary as restore_summary
from .site import failures
from .site.rules import RULES as _JOB_RULES
from .upgrade.rules import RULES as _UPGRADE_RULES


def decide(rule: str, arguments: Mapping[str, Any]) -> Any:
    return _as_data(_RULES[rule](**arguments))


def _k3s_plan(request: Mapping[str, Any], facts: NodeFacts, server: Mapping[str, Any] | None) -> plan.Plan:
    return plan.plan_node(plan.Request(**request), facts, plan.Server(**server) if server else None)


def _k3s_secret_texts(request: Mapping[str, Any], site_cidrs: list[str]) -> dict[str, str]:
    return plan.secret_texts(plan.Request(**request), site_cidrs)


def _k3s_ansible(ours: Mapping[str, Any], **host: Any) -> dict[str, Any]:
    translated = k3s_ansible.translate(**host)
    return {"variables": k3s_ansible.beneath(translated.variables, ours), "findings": _as_data(translated.findings)}


def _toolkit_plan(request: Mapping[str, Any], facts: NodeFacts) -> toolkit.Plan:
    return toolkit.plan_toolkit(toolkit.Request(**request), facts)


def _gpu_node(facts: NodeFacts, enabled: bool) -> dict[str, Any]:
    kind = toolkit.gpu_kind(facts) if enabled else None
    return {"kind": kind, "cards": 1 if kind == "jetson" else len(driver.usable_cards(facts))}


def _mapping(variable: str, value: Any) -> Mapping[str, Any]:
    mapping, findings = variables.read_mapping(variable, value)
    if findings:
        raise InvalidInput(str(findings[0]))
    return mapping or {}


def _proxy_variables(proxy: str | None, no_proxy: Any) -> dict[str, str]:
    return variables.proxy_variables(proxy, variables.items(no_proxy))


def _preflight(
    facts: NodeFacts,
    k3s_plan: checks.K3sPlan,
    clock: Mapping[str, float],
    minimum_disk_gib: float,
    allow_reboot: bool,
    reach: Mapping[str, Any] | None,
) -> list[Finding]:
    return [
        *checks.check_system(facts),
        *checks.check_cgroups(facts, allow_reboot),
        *checks.check_kernel(facts, k3s_plan),
        *checks.check_clock(facts["time"], **clock),
        *checks.check_disk(facts, minimum_disk_gib),
        *checks.check_network(facts, k3s_plan),
        *(checks.check_reach(k3s_plan, **reach) if reach else ()),
    ]


def _summary(hosts: list[list[Any]], check_mode: bool) -> dict[str, Any]:
    return summary.summarise([summary.HostOutcome(*host) for host in hosts], check_mode)


def _as_data(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_data(item) for item in value]
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value


_RULES: dict[str, Callable[..., Any]] = {
    "k3s_plan": _k3s_plan,
    "k3s_config_for_version": config.for_version,
    "k3s_secret_texts": _k3s_secret_texts,
    "k3s_running_server": plan.running_server,
    "k3s_files_for_joining": plan.files_for_joining,
    "k3s_adopted_name": lambda originals, role: settings.read(originals, role).node_name,
    "k3s_ansible": _k3s_ansible,
    "k3s_ansible_names": lambda: k3s_ansible.VARIABLES,
    "autoscale_summary": autoscale_summary.summarise,
    "choose_server": servers.choose,
    "k3s_cluster_findings": servers.check_cluster,
    "k3s_agreement": servers.check_agreement,
    "k3s_turns": servers.turns,
    "toolkit_plan": _toolkit_plan,
    "mapping": _mapping,
    "gpu_node": _gpu_node,
    "bundle_device": bundle_devices.describe,
    "bundle_list": variables.items,
    "bundle_summary": bundle_summary.summarise,
    "proxy_variables": _proxy_variables,
    "preflight": _preflight,
    "pi_cmdline": checks.pi_cmdline,
    "network_layouts": network_layouts,
    "unreachable": failures.unreachable,
    "tunnel_port": summary.tunnel_port,
    "tunnel_command": summary.tunnel_command,
    "failure": failures.failure,
    "summary": _summary,
    "catalogs_due": refreshing.due,
    "catalogs_summary": refreshing.summarise,
    "discovery_summary": discovery_summary.summarise,
    "removal_request": removal.request,
    "removal_real_names": removal.with_real_names,
    "removal_hosts": removal.check_hosts,
    "removal_summary": removal_summary.summarise,
    "reset_request": reset.request,
    "reset_cluster": reset.check_cluster,
    "reset_pod_ranges": reset.pod_ranges,
    "reset_summary": reset.summarise,
    "misspelt": misspellings.misspelt,
    **_UPGRADE_RULES,
    **_JOB_RULES,
    **_AWX_RULES,
    "restore_summary": restore_summary.summarise,
    "restore_plan": restore_plan.plan_restore,
    "restore_confirmed": restore_plan.confirmed_cluster,
    "renewal_turn": certificates.turn,
    "expiring_certificates": certificates.expiring,
    "urgent_certificates": certificates.urgent,
    "backup_summary": backup_summary.summarise,
}
