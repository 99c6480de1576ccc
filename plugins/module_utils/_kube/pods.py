"""Why a pod is not ready, in Kubernetes' own words."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .._base.errors import FleetError, Refused
from .client import Client

_LOG_LINES = 3


def is_settled(pod: Mapping[str, Any]) -> bool:
    return pod["status"].get("phase") == "Succeeded" or condition(pod, "Ready").get("status") == "True"


def condition(resource: Mapping[str, Any], kind: str) -> Mapping[str, Any]:
    return next((each for each in resource["status"].get("conditions", []) if each["type"] == kind), {})


def explain(client: Client, pod: Mapping[str, Any]) -> str:
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    scheduled = condition(pod, "PodScheduled")
    container = _first_unready_container(pod)
    if scheduled.get("status") == "False":
        why = f"it cannot be scheduled: {scheduled.get('message', '')}"
    elif pod["status"].get("phase") == "Failed" and pod["status"].get("message"):
        why = f"it failed ({pod['status'].get('reason', 'no reason given')}): {pod['status']['message']}"
    elif container:
        state = next(iter(container["state"]), "waiting")
        detail = container["state"].get(state, {})
        why = f"container {container['name']} is {detail.get('reason', state)}"
        if state != "waiting" or container.get("restartCount"):
            why += _last_log(client, namespace, name, container["name"])
        else:
            why += f": {detail['message']}" if detail.get("message") else last_warning(client, namespace, name)
    else:
        why = f"it is {pod['status'].get('phase')}{last_warning(client, namespace, name)}"
    return f"pod {namespace}/{name} is stuck: {why}"


def _first_unready_container(pod: Mapping[str, Any]) -> Mapping[str, Any] | None:
    containers = [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]
    return next((container for container in containers if not container["ready"]), None)


def _last_log(client: Client, namespace: str, pod: str, container: str) -> str:
    with suppress(FleetError):
        log = client.text(f"/api/v1/namespaces/{namespace}/pods/{pod}/log", container=container, tailLines=_LOG_LINES)
        if log.strip():
            return f"; its log ends: {' | '.join(log.strip().splitlines())}"
    return last_warning(client, namespace, pod)


def last_warning(client: Client, namespace: str, name: str) -> str:
    """About the object of that name, to end a sentence with. Empty too if the login may not read events."""
    selector = f"involvedObject.name={name},type=Warning"
    try:
        events = list(client.items(f"/api/v1/namespaces/{namespace}/events", fieldSelector=selector))
    except Refused:
        return ""
    latest = max(events, key=lambda event: event.get("lastTimestamp") or "", default=None)
    return f": {latest.get('message', '')}" if latest else ""
