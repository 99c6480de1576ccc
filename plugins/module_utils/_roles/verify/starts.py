"""Starting pods and waiting for them, and why one did not start."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from ..._base.dig import dig
from ..._base.errors import Refused
from ..._base.polling import poll
from .model import Check, Json, Settings, failed, untried
from .workspace import Workspace, in_parallel

_TICK_SECONDS = 0.25
# A kubelet that runs reports on a new pod at once. A node that has just died is still Ready for about as long.
_SILENT_SECONDS = 60
_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable")
_LONGEST = 400

Key = TypeVar("Key")


@dataclass(frozen=True)
class Wanted:
    part: str
    spec: Json
    labels: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Stall:
    """Why a pod's command did not run, in Kubernetes' words."""

    cause: Literal["refused", "gone", "no_image", "no_room", "no_device", "kubelet", "sandbox", "runtime"]
    said: str


def start(
    space: Workspace, wanted: Mapping[Key, Wanted], is_done: Callable[[Json], bool], settings: Settings
) -> dict[Key, Json | Stall]:
    """Each pod as it was last seen, if its command has run."""

    def create(each: Wanted) -> str | Stall:
        try:
            return str(space.create("Pod", each.part, each.spec, each.labels)["metadata"]["name"])
        except Refused as error:
            return Stall("refused", str(error)[:_LONGEST])

    names = dict(zip(wanted, in_parallel(create, wanted.values()), strict=True))
    began = time.monotonic()
    stuck_since: dict[str, float] = {}

    def is_over(name: str, pod: Json) -> bool:
        if dig(state_of(pod), "waiting", "reason") not in (None, "ContainerCreating"):
            return time.monotonic() - stuck_since.setdefault(name, time.monotonic()) >= settings.patience
        is_silent = not state_of(pod) and time.monotonic() - began >= _SILENT_SECONDS
        return is_silent or is_done(pod) or has_ended(pod)

    own, parts = {name for name in names.values() if isinstance(name, str)}, {each.part for each in wanted.values()}
    seen = poll(
        lambda: space.pods(parts) if own else {},
        lambda pods: all([is_over(name, pods[name]) for name in own & pods.keys()]),  # noqa: C419 (each notes a time)
        settings.timeout,
        _TICK_SECONDS + len(own) / 200,
    )

    def outcome(name: str | Stall) -> Json | Stall:
        if isinstance(name, Stall):
            return name
        pod = seen.get(name)
        if pod and has_run(pod):
            return pod
        path = f"/api/v1/namespaces/{space.namespace}/events"
        events = list(space.client.items(path, fieldSelector=f"involvedObject.name={name}"))
        # It may hold a GPU that the next try needs.
        space.remove(name)
        return stall_of(pod, events)

    return dict(zip(names, in_parallel(outcome, names.values()), strict=True))


def state_of(pod: Json) -> Json:
    return dig(pod, "status", "containerStatuses", 0, "state") or {}


def is_up(pod: Json) -> bool:
    return "running" in state_of(pod) and bool(dig(pod, "status", "podIP")) and not _is_leaving(pod)


def has_ended(pod: Json) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed") or "terminated" in state_of(pod)


def has_run(pod: Json) -> bool:
    ended = state_of(pod).get("terminated")
    was_started = ended and ended.get("reason") not in ("StartError", "ContainerStatusUnknown")
    return not dig(pod, "status", "reason") and not _is_leaving(pod) and bool(was_started or "running" in state_of(pod))


def stall_of(pod: Json | None, events: Sequence[Json]) -> Stall:
    if not pod or _is_leaving(pod):
        return Stall("gone", "someone else removed it")
    if reason := dig(pod, "status", "reason"):
        said = f"{reason}: {pod['status'].get('message', '')}"[:_LONGEST]
        if reason.startswith("OutOf"):
            return Stall("no_room", said)
        return Stall("no_device" if reason == "UnexpectedAdmissionError" else "kubelet", said)
    state: Json = next(iter(state_of(pod).values()), {})
    if state.get("reason") not in (None, "ContainerCreating"):
        said = f"{state['reason']}: {state.get('message', '')}"[:_LONGEST]
        return Stall("no_image" if state["reason"] in _NO_IMAGE else "runtime", said)
    reasons = {event.get("reason") for event in events}
    if "Pulling" in reasons and "Pulled" not in reasons:
        return Stall("no_image", "the image was still being pulled")
    if warnings := [event for event in events if event.get("type") == "Warning"]:
        last = max(warnings, key=lambda event: event.get("lastTimestamp") or "")
        return Stall("sandbox", str(last.get("message"))[:_LONGEST])
    return Stall("kubelet", "its kubelet did not start it in time")


def check_of(name: str, stall: Stall, image: str, image_variable: str) -> Check:
    problem = f"a pod did not start ({stall.said.rstrip('.')})"
    remedies = {
        "refused": "Set verify_namespace to one whose policies and quota admit these pods.",
        "gone": "Run verify again.",
        "no_room": "Run verify again when the node has room.",
        "no_image": f"Give the node {image}, by a bundle or a registry, or set {image_variable}. Then run verify.",
    }
    if stall.cause in remedies:
        return untried(name, stall.cause, problem, remedies[stall.cause])
    likely, remedy = {
        "no_device": ("its device plugin hands out no device", "Read the log of the node's device plugin pod."),
        "kubelet": (
            "the kubelet is down, or short of disk or memory",
            "See `kubectl describe node`, and K3s's journal.",
        ),
        "sandbox": ("the pod network or the runtime is not set up", "Read K3s's journal on the node, and restart K3s."),
        "runtime": (
            "the container runtime fails",
            "Read agent/containerd/containerd.log in K3s's data folder. If a GPU driver was updated, reboot the node.",
        ),
    }[stall.cause]
    return failed(name, stall.cause, f"{problem}, so probably {likely}", remedy)


def _is_leaving(pod: Json) -> bool:
    return bool(pod["metadata"].get("deletionTimestamp"))
