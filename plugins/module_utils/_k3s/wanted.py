"""The settings, labels and taints that are asked of a node: its variables, over what it was adopted with."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypedDict

from .._base.findings import Finding
from .._base.names import is_node_name
from .._input import variables
from .._node.facts.model import K3sFacts, NodeFacts
from . import labels
from .adoption import settings
from .adoption.takeover import Takeover, inherited
from .config import Config, read_user_config
from .request import Request


class NodeMetadata(TypedDict):
    name: str
    labels: dict[str, str]
    taints: list[str]
    # Set only where nobody else has.
    default_labels: dict[str, str]


@dataclass(frozen=True)
class UserConfig:
    """`given` is k3s_config over what the node was `adopted` with, and `named` the keys of k3s_config."""

    given: dict[str, Any]
    named: set[str]
    adopted: settings.Adopted | None
    findings: list[Finding]


def user_config(request: Request) -> UserConfig:
    given, findings = variables.read_mapping("k3s_config", request.config)
    config, faults = read_user_config(given or {}, request.role, variables.items(request.config_extra_keys))
    named = {key.removesuffix("+") for key in given or {}}
    if not request.originals:
        return UserConfig(config, named, None, findings + faults)
    adopted = settings.read(request.originals, request.role)
    if request.of_k3s_ansible:
        # Its inventory repeats what it installed, which asks for nothing.
        named -= {key for key, value in config.items() if adopted.installers.get(key) == value}
    dropped = {key for key, value in (given or {}).items() if value is None}
    faults += settings.check_variables(request.originals, request.role, dropped, request.proxy is not None)
    asked = {key: value for key, value in config.items() if key in named}
    return UserConfig(adopted.beneath(asked, named), named, adopted, findings + faults)


def node_settings(
    request: Request, facts: NodeFacts, lead: Config
) -> tuple[tuple[dict[str, Any], Takeover | None], list[Finding]]:
    """`lead` is the leading server's config, and empty for that server."""
    user = user_config(request)
    given = _without_linked_folder(user, facts["k3s"])
    if not user.adopted:
        given, faults = inherited(facts["k3s"], lead, given, user.named) if request.role == "server" else (given, [])
        return (given, None), user.findings + faults
    takeover = Takeover(user.adopted, request.role, facts, given, user.named, lead)
    return (dict(takeover.settings), takeover), user.findings + takeover.findings(request.node_ip)


def labels_and_taints(
    request: Request, given: Config, is_owners: bool, takeover: Takeover | None
) -> tuple[tuple[NodeMetadata, list[str]], list[Finding]]:
    """In a cluster that `is_owners`, our standard labels replace no value, and ServiceLB runs where it ran."""
    standard = labels.standard_labels(request.device, request.schedulable)
    node_labels = dict(request.device.get("labels", {})) if is_owners else standard
    taints = [] if request.schedulable else [labels.NO_WORKLOADS]
    first_taints: list[str] = []
    findings = []
    for variable, value in (("k3s_config", given.get("node-label")), ("k3s_node_labels", request.node_labels)):
        more_labels, faults = labels.read_labels(variable, value)
        node_labels |= more_labels
        findings += faults
    are_adopted = takeover and not takeover.is_of_earlier_release and "node-taint" not in takeover.named
    for variable, value in (("k3s_config", given.get("node-taint")), ("k3s_node_taints", request.node_taints)):
        more_taints, faults = labels.read_taints(variable, value)
        (first_taints if are_adopted and variable == "k3s_config" else taints).extend(more_taints)
        findings += faults
    if not is_node_name(request.node_name):
        remedy = "Set k3s_node_name to at most 63 lower-case letters, digits, '-' and '.'."
        findings.append(variables.invalid("k3s_node_name", f"is {request.node_name!r}", remedy))
    node: NodeMetadata = {
        "name": request.node_name,
        "labels": node_labels,
        "taints": labels.one_per_key_and_effect(taints),
        "default_labels": {key: it for key, it in standard.items() if key not in (*node_labels, labels.SERVICE_LB)},
    }
    return (node, first_taints), findings


def _without_linked_folder(user: UserConfig, k3s: K3sFacts) -> dict[str, Any]:
    """k3s-ansible makes the default data folder a link to k3s_server_location, so the two are one."""
    sets_own = "data-dir" in {*k3s["config"], *(user.adopted.settings if user.adopted else ())}
    target = k3s["data_link"] if k3s["joined"] and not sets_own else None
    is_same = target is not None and str(user.given.get("data-dir")).rstrip("/") == target.rstrip("/")
    return {key: value for key, value in user.given.items() if not (is_same and key == "data-dir")}
