"""Reading a cluster's GPU Operator and MIG-capable nodes, as they are at this moment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._base.dig import dig, text_at
from .._base.errors import NotFound, Refused
from .._base.names import shown, suggestion
from .._capacity.amounts import Amounts, of_node
from .._clusters.access.purposes import OUR_MIG_CONFIG_MAP
from .._hardware.mig.cards import Card
from .._hardware.mig.entries import config_maps, parse
from .._hardware.nodes import describe
from .._kube.client import Client, is_forbidden
from .nodes import MigNode, mig_node

POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
FILE = "config.yaml"
_DRA_LABEL = "nvidia.com/gpu.deploy.dra-driver"


@dataclass(frozen=True)
class Operator:
    """`policy` is the ClusterPolicy's name. `unreadable` says why the entries of its ConfigMap are not known."""

    policy: str | None
    namespace: str
    config_map: str
    entries: Mapping[str, Any] = field(default_factory=dict)
    unreadable: str | None = None
    names_no_map: bool = False
    may_reboot: bool = False

    @property
    def reads_ours(self) -> bool:
        return self.config_map == OUR_MIG_CONFIG_MAP


@dataclass(frozen=True)
class Survey:
    """`offers` has every node of the cluster, and `dra` those whose GPUs the DRA driver hands out."""

    operator: Operator
    nodes: Mapping[str, MigNode]
    offers: Mapping[str, Amounts]
    dra: frozenset[str] = frozenset()
    own_cards: Sequence[Card] = ()

    def node(self, name: str) -> MigNode:
        self.refuse_dra(name)
        if name in self.nodes:
            return self.nodes[name]
        if name in self.offers:
            advice = suggestion(name, self.nodes) if self.nodes else "The cluster has none."
            raise NotFound(f"{name} has no MIG-capable GPU, by its labels. Name a node that has. {advice}")
        raise NotFound(f"The cluster has no node {shown(name)}. {suggestion(name, self.nodes)}")

    def refuse_dra(self, name: str | None = None) -> None:
        if name in self.dra or (self.dra and not self.operator.policy):
            raise Refused(
                f"{name if name in self.dra else 'The cluster'} hands out GPUs through NVIDIA's DRA driver, which has "
                "no MIG manager to apply a layout. Ask for slices in ResourceClaims, or run the GPU Operator with a "
                "ClusterPolicy.",
                reason="dra",
            )


def survey(client: Client, own_cards: Sequence[Card] = ()) -> Survey:
    operator = read_operator(client)
    nodes, offers, dra = {}, {}, set()
    for raw in client.items("/api/v1/nodes"):
        described = describe(raw, operator.entries.get)
        offers[described["name"]] = of_node(described)
        if described["labels"].get(_DRA_LABEL) == "true":
            dra.add(described["name"])
        elif node := mig_node(raw, described, operator.entries, own_cards):
            nodes[node.name] = node
    return Survey(operator, nodes, offers, frozenset(dra), own_cards)


def read_operator(client: Client) -> Operator:
    policies, unreadable = _read(client, POLICIES)
    policy = dig(policies, "items", 0)
    name, is_unnamed = text_at(policy, "metadata", "name"), not dig(policy, "spec", "migManager", "config", "name")
    places = config_maps(policy)
    may_reboot = {"name": "WITH_REBOOT", "value": "true"} in (dig(policy, "spec", "migManager", "env") or ())
    for namespace, config_map in places:
        found, refusal = _read(client, f"/api/v1/namespaces/{namespace}/configmaps/{config_map}")
        unreadable = unreadable or refusal
        if text := text_at(found, "data", FILE):
            entries = parse(text)
            fault = f"ConfigMap {namespace}/{config_map} is not a mig-parted file. Mend its {FILE}."
            unreadable = unreadable if entries else fault
            return Operator(name, namespace, config_map, entries or {}, unreadable, is_unnamed, may_reboot)
    return Operator(name, *places[0], unreadable=unreadable, names_no_map=is_unnamed, may_reboot=may_reboot)


def _read(client: Client, path: str) -> tuple[Any, str | None]:
    try:
        return client.find(path), None
    except Refused as error:
        if not is_forbidden(error):
            raise
        what = "ClusterPolicies" if path == POLICIES else f"the ConfigMap {path.rpartition('/')[2]}"
        return None, f"The login may not read {what}. Add the purpose mig_read to those that it has."
