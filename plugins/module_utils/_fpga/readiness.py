"""Waiting for FPGA nodes to advertise their cards, and saying what is missing on one that does not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .._base.errors import Refused, Timeout
from .._base.polling import poll
from .._gpu.readiness import Readiness, devices, stuck_pods
from .._kube import pods
from .._kube.client import Client
from .._kube.node_metadata import not_ready_reason, read_nodes
from .._kube.node_resources import is_fpga
from . import plugins
from .hosts import Host, describe_obstacles, obstacles
from .settings import Settings

_OURS = ",".join(f"{key}={value}" for key, value in plugins.INSTANCE.items())
_REVISION = "controller-revision-hash"
_BACKING_OFF = ("ImagePullBackOff", "CrashLoopBackOff")
_REMEDY = "Mend that and run again. fpga_operator_registry names a mirror, and fpga_operator_timeout gives more time."


class FpgaReadiness(Readiness):
    code: str | None


@dataclass(frozen=True)
class _Snapshot:
    """`revision` is the DaemonSet's newest, or None while its controller has yet to see the last change."""

    plugin: str
    nodes: Mapping[str, Any]
    pods: Sequence[Mapping[str, Any]]
    revision: str | None

    def devices(self, node: str) -> dict[str, int]:
        return devices(self.nodes.get(node), partial(plugins.advertises, self.plugin))

    def current_pod(self, node: str) -> Mapping[str, Any] | None:
        here = (pod for pod in self.pods if pod["spec"].get("nodeName") == node and self.revision)
        return next((pod for pod in here if pod["metadata"]["labels"].get(_REVISION) == self.revision), None)

    def has(self, node: str, cards: int) -> bool:
        """During an upgrade the count is still the old pod's, so the new one must be ready too."""
        pod = self.current_pod(node)
        return bool(pod and pods.is_settled(pod)) and sum(self.devices(node).values()) >= cards

    def is_backing_off(self, node: str) -> bool:
        status = (self.current_pod(node) or {}).get("status", {})
        containers = (*status.get("initContainerStatuses", []), *status.get("containerStatuses", []))
        return any(each["state"].get("waiting", {}).get("reason") in _BACKING_OFF for each in containers)


def wait(
    client: Client, hosts: Mapping[str, Host], plugin: str, settings: Settings, timeout: int | None, patient: bool
) -> dict[str, FpgaReadiness]:
    """For each node with cards.

    Cards that lack something on the host are not waited for. Unless `patient`, neither is a pod that keeps failing.
    With no `timeout` the plugin may be yet to come, so only what the hosts lack is a problem.
    """
    hosts = {name: host for name, host in hosts.items() if host.expected}
    if plugin == plugins.NONE:
        nodes = read_nodes(client)
        return {
            name: _left_to_others(host, devices(nodes.get(name), is_fpga), settings.plugin)
            for name, host in hosts.items()
        }
    lacking = {
        name: obstacles(host, plugin, settings.installs_xrt and plugin == plugins.INACCEL)
        for name, host in hosts.items()
    }
    due = {name: len(host.expected) - len(lacking[name]) for name, host in hosts.items()}

    def is_late(snapshot: _Snapshot, name: str) -> bool:
        return timeout is not None and due[name] > 0 and not snapshot.has(name, due[name])

    def is_over(snapshot: _Snapshot) -> bool:
        late = [name for name in hosts if is_late(snapshot, name)]
        return not late or (not patient and all(map(snapshot.is_backing_off, late)))

    snapshot = poll(partial(_read_snapshot, client, plugin), is_over, timeout or 0)
    outcomes: dict[str, FpgaReadiness] = {}
    for name, host in hosts.items():
        count, cards = sum(snapshot.devices(name).values()), len(host.expected)
        missing = describe_obstacles(host, lacking[name]) if count < cards else []
        causes = [*missing, _explain_delay(client, snapshot, name)] if is_late(snapshot, name) else missing
        outcomes[name] = {
            "devices": snapshot.devices(name),
            "problem": _problem(count, cards, causes) if causes else None,
            "code": (Refused.code if missing else Timeout.code) if causes else None,
        }
    return outcomes


def _left_to_others(host: Host, advertised: dict[str, int], asked: str) -> FpgaReadiness:
    """Where the user has a plugin of their own, the problem has no code, and so fails nothing."""
    count, cards = sum(advertised.values()), len(host.expected)
    if count >= cards:
        return {"devices": advertised, "problem": None, "code": None}
    unserved = asked == plugins.AUTO and plugins.by_default(host.boards) == plugins.NONE
    causes = (
        describe_obstacles(host, obstacles(host, plugins.NONE, False))
        if unserved
        else ["They are left to your own plugin."]
    )
    return {
        "devices": advertised,
        "problem": _problem(count, cards, causes),
        "code": Refused.code if unserved else None,
    }


def _problem(count: int, cards: int, causes: Sequence[str]) -> str:
    return "\n".join([f"it advertises {count} of {cards} FPGAs.", *causes])


def _read_snapshot(client: Client, plugin: str) -> _Snapshot:
    daemon_set, revision = client.find(plugins.daemon_set_path(plugin)), None
    if daemon_set and daemon_set["status"].get("observedGeneration") == daemon_set["metadata"]["generation"]:
        path = f"/apis/apps/v1/namespaces/{plugins.NAMESPACE}/controllerrevisions"
        revisions = [each for each in client.items(path, labelSelector=_OURS) if _is_of(each, daemon_set)]
        revision = (
            max(revisions, key=lambda each: each["revision"])["metadata"]["labels"][_REVISION] if revisions else None
        )
    found = list(client.items(f"/api/v1/namespaces/{plugins.NAMESPACE}/pods", labelSelector=_OURS))
    # The other plugin's pods may still be ending.
    own = [pod for pod in found if daemon_set and _is_of(pod, daemon_set)]
    return _Snapshot(plugin, read_nodes(client), own, revision)


def _is_of(dependent: Mapping[str, Any], owner: Mapping[str, Any]) -> bool:
    return any(each["uid"] == owner["metadata"]["uid"] for each in dependent["metadata"].get("ownerReferences", []))


def _explain_delay(client: Client, snapshot: _Snapshot, node: str) -> str:
    title = plugins.TITLES[snapshot.plugin]
    if why := not_ready_reason(snapshot.nodes.get(node)) or stuck_pods(client, node, snapshot.pods):
        return f"{why.rstrip('.')}. {_REMEDY}"
    if pod := snapshot.current_pod(node):
        hint = ", and check fpga_operator_license" if snapshot.plugin == plugins.INACCEL else ""
        log = f"{plugins.NAMESPACE}/{pod['metadata']['name']}"
        return f"{title} runs, but offers too few cards. Read the log of the pod {log}{hint}."
    return (
        f"{title} has no up-to-date pod here. An upgrade goes node by node, and may be stuck on another: "
        f"see `kubectl -n {plugins.NAMESPACE} describe daemonset {plugins.DAEMON_SETS[snapshot.plugin]}`."
    )
