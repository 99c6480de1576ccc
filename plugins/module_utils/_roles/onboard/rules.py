"""The rules that onboarding's roles call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._base.errors import InvalidInput
from ..._gpu import toolkit
from ..._input import variables
from ..._k3s.adoption import k3s_ansible
from ..._node.facts.model import NodeFacts
from ..preflight import checks
from . import findings, summary
from .model import Node


def _k3s_ansible(
    ours: Mapping[str, Any], theirs: Mapping[str, Any], role: str, server_addresses: list[str]
) -> dict[str, Any]:
    translated = k3s_ansible.translate(theirs=theirs, role=role, server_addresses=server_addresses)
    return {"variables": k3s_ansible.beneath(translated.variables, ours), "findings": translated.findings}


def _toolkit_plan(request: Mapping[str, Any], facts: NodeFacts) -> toolkit.Plan:
    return toolkit.plan_toolkit(toolkit.Request(**request), facts)


def _mapping(variable: str, value: Any) -> Mapping[str, Any]:
    mapping, faults = variables.read_mapping(variable, value)
    if faults:
        raise InvalidInput(str(faults[0]))
    return mapping or {}


def _gpu_nodes(nodes: Sequence[Node], labels: Mapping[str, Any], namespaces: Mapping[str, str]) -> dict[str, Any]:
    gpus = {node["name"]: (kind, node["gpu_cards"]) for node in nodes if (kind := node["gpu_kind"])}
    return {
        "kinds": sorted({kind for kind, _ in gpus.values()}),
        "labels": {node["name"]: {"labels": labels.get(node["gpu_kind"] or "", {})} for node in nodes},
        "expected": {name: {"cards": cards, "namespace": namespaces[kind]} for name, (kind, cards) in gpus.items()},
    }


RULES: dict[str, Callable[..., Any]] = {
    "k3s_ansible": _k3s_ansible,
    "k3s_ansible_names": lambda: k3s_ansible.VARIABLES,
    "toolkit_plan": _toolkit_plan,
    "pi_cmdline": checks.pi_cmdline,
    "mapping": _mapping,
    "proxy_variables": lambda proxy, no_proxy: variables.proxy_variables(proxy, variables.items(no_proxy)),
    "namesakes": findings.namesakes,
    "not_ready": findings.not_ready,
    "gpu_nodes": _gpu_nodes,
    "gpu_outcomes": findings.gpus,
    "fpga_outcomes": findings.fpgas,
    "kubeconfig_access": summary.access,
    "onboard_summary": summary.summarise,
}
