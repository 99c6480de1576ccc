"""What a host's reading adds to its Node's checks, since no pod can show it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

from ..._node.facts.model import NodeFacts
from .model import CUDA, IP_FORWARD, Check, failed, untried


class Device(TypedDict):
    has_nvidia_gpu: bool
    forwarding_off: bool


def device_of(facts: NodeFacts) -> Device:
    return Device(has_nvidia_gpu=bool(facts["gpus"] or facts["jetson"]), forwarding_off=facts["k3s"]["forwarding_off"])


def completed(checks: Sequence[Check], device: Device | None) -> list[Check]:
    found = [*checks]
    if device and device["has_nvidia_gpu"] and not any(check["name"] == CUDA for check in checks):
        problem = "the device has an NVIDIA GPU, but its Node offers none to pods"
        found.append(untried(CUDA, "not_offered", problem, "Run onboard, if pods are to use it."))
    if device and device["forwarding_off"]:
        problem = (
            "net.ipv4.ip_forward was 0 when this run began, which cuts the node's pods off. "
            "Starting a pod can turn it on again, so the other checks may not show that"
        )
        remedy = "Find what turned it off, such as a file in /etc/sysctl.d."
        found.append(failed(IP_FORWARD, "forwarding_off", problem, remedy))
    return found
