"""A node's instance type. K3s labels every node `k3s`, so there it comes from what is known of the device."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._base.dig import dig, text_at
from .._base.names import folded
from .._clusters.records import write_dependant
from .._providers.records import DEVICE, MACHINE
from .._store.store import Kind, Store
from .._store.wrapper import retrying

OUR_LABEL = "accelfleet.io/instance-type"
_USUAL_LABELS = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
_DISTRIBUTIONS = ("k3s", "rke2")
# By node, the models in onboard's inventory, whose devices need not be in the store.
MODELS = Kind("cluster-models", lambda _: None)


@dataclass(frozen=True)
class InstanceType:
    name: str | None = None
    source: str | None = None


class InstanceTypes:
    """Reads the store once, so that `of` can be called on any thread."""

    def __init__(self, store: Store, cluster: str) -> None:
        self._cluster = folded(cluster)
        self._devices = {record.name: record.body for record in store.items(DEVICE)}
        self._machines = {record.name: record.body for record in store.items(MACHINE)}
        noted = store.get(MODELS, cluster)
        self._models = noted.body["models"] if noted else {}

    def of(self, node: Mapping[str, Any]) -> InstanceType:
        name, labels = node["metadata"]["name"], dig(node, "metadata", "labels") or {}
        usual = [InstanceType(labels.get(key), f"label {key}") for key in _USUAL_LABELS]
        device = self._device(node)
        candidates = (
            InstanceType(labels.get(OUR_LABEL), f"label {OUR_LABEL}"),
            *(each for each in usual if each.name not in _DISTRIBUTIONS),
            InstanceType(text_at(self._machines, name, "launch", "instance_type") if device else None, "cloud node"),
            InstanceType(model_in(device.get("configs")), "device"),
            InstanceType(self._models.get(name), "inventory"),
            *usual,
        )
        return next((each for each in candidates if each.name), InstanceType())

    def _device(self, node: Mapping[str, Any]) -> Mapping[str, Any]:
        """Another cluster may have a node of the same name, and this one may be registered under another."""
        device = self._devices.get(node["metadata"]["name"], {})
        addresses = [each.get("address") for each in dig(node, "status", "addresses") or ()]
        cluster = device.get("cluster") or device.get("provider")
        return device if cluster and (folded(cluster) == self._cluster or device["private_ip"] in addresses) else {}


def model_in(configs: Any) -> str | None:
    return text_at(configs, "name") or text_at(configs, "gpu", "model")


def note_models(store: Store, cluster: str, configs_by_node: Mapping[str, Any]) -> None:
    """Nodes that this inventory lacks keep theirs."""

    def attempt() -> None:
        old = store.get(MODELS, cluster)
        given = {name: model_in(configs) for name, configs in configs_by_node.items()}
        models = {name: model for name, model in {**(old.body["models"] if old else {}), **given}.items() if model}
        if old or models:
            write_dependant(store, MODELS, cluster, old, {"cluster": cluster, "models": models})

    retrying(attempt)
