"""The labels and taints that the inventory would give a machine that is yet to be bought."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._base.errors import InvalidInput
from ..._input.locations import Place
from ..._input.variables import read_mapping
from ..._k3s.labels import one_per_key_and_effect, read_labels, read_taints
from ..._providers.devices.hosts import device_groups
from ..._providers.devices.model import AGENT, WORKER, Device
from ..._providers.profiles.model import Profile

VARIABLES = ("k3s_config", "k3s_node_labels", "k3s_node_taints")


def new_hosts(profile: Profile, cluster: str) -> dict[str, dict[str, Any]]:
    """By zone, all that is known of a host before it has a machine."""
    device = Device(Place(""), f"{cluster}-auto-000000", profile.name, WORKER, k3s_role=AGENT)
    known = {"name": device.name, "provider": profile.name, "platform": profile.platform, "region": profile.region}
    known |= {"type": WORKER, "cluster": cluster, "k3s_role": AGENT}
    return {
        zone: {
            "name": device.name,
            "groups": device_groups(device, profile.platform, zone),
            "variables": {"k3s_cluster": cluster, "accelfleet_device": {**known, "zone": zone}},
        }
        for zone in profile.open_zones
    }


def labels_and_taints(variables: Mapping[str, Any]) -> dict[str, Any]:
    """As onboarding reads them."""
    config = read_mapping("k3s_config", variables.get("k3s_config"))[0] or {}
    labels, label_faults = read_labels("k3s_node_labels", variables.get("k3s_node_labels"))
    taints, taint_faults = read_taints("k3s_node_taints", variables.get("k3s_node_taints"))
    base_labels, base_label_faults = read_labels("k3s_config", config.get("node-label"))
    base_taints, base_taint_faults = read_taints("k3s_config", config.get("node-taint"))
    if faults := label_faults + taint_faults + base_label_faults + base_taint_faults:
        raise InvalidInput(f"A new machine could not be onboarded: {faults[0].problem}. {faults[0].remedy}")
    return {"labels": base_labels | labels, "taints": one_per_key_and_effect(base_taints + taints)}


def check_agreement(policy: Mapping[str, Any], inventory: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """A node is onboarded with the policy's taints, and with the inventory's ever after. Returns warnings."""
    labels = read_labels("node_labels", policy.get("node_labels"))[0]
    taints = set(read_taints("node_taints", policy.get("node_taints"))[0])
    for zone, given in inventory.items():
        if taints and given["taints"] and taints != set(given["taints"]):
            raise InvalidInput(
                f"The policy's node_taints are {', '.join(sorted(taints))}, but in {zone} the inventory gives a new "
                f"node {', '.join(given['taints'])}. Make them the same, or clear the policy's with autoscale_policy."
            )
        for key in sorted(key for key, value in labels.items() if given["labels"].get(key, value) != value):
            raise InvalidInput(
                f"The policy's node_labels have {key}={labels[key]}, but in {zone} the inventory gives a new node "
                f"{key}={given['labels'][key]}. Make them the same, or take it out of one."
            )
    if taints and not all(given["taints"] for given in inventory.values()):
        return [
            "The next onboard takes the policy's node_taints off again. Set them in the inventory's k3s_node_taints."
        ]
    return []
