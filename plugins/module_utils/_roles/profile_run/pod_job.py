"""The Job and the Secret that run a step as a pod, with the VPN's client beside it."""

from __future__ import annotations

import base64
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import shown
from ..._kube.objects import Manifest
from .step import Step, Vpn

LABEL, STEP, CLIENT = "accelfleet.io/step", "step", "vpn-client"
PROFILE_DIR = "/var/run/secrets/ci.openshift.io/cluster-profile"
SHARED_DIR = "/var/run/secrets/ci.openshift.io/multi-stage"
NO_TUNNEL = "accelfleet: no tunnel"
GRACE_SECONDS = 10
MOST_BYTES = 1 << 20  # of a Secret
_SEED_DIR = "/var/run/secrets/accelfleet.io/shared"
# PID 1 of the step's container. It sets no variable, since any name may be one of the step's own.
# $1 is the seconds to wait for the tunnel, where -1 never runs out.
_ENTRY = f"""
trap 'true > /logs/marker-file.txt' EXIT
trap 'exit 143' TERM
if [ -d {_SEED_DIR} ]; then cp -RL {_SEED_DIR}/files/. {SHARED_DIR} || exit; fi
await_tunnel() {{
    until [ -e /tmp/vpn/up ]; do
        [ "$1" != 0 ] || {{ echo '{NO_TUNNEL}' > /dev/termination-log; exit 1; }}
        sleep 1
        set -- $(($1 - 1))
    done
}}
[ "$1" = no-vpn ] || await_tunnel "$1"
shift
(exec "$@") &
trap 'kill $!; wait $!; exit $?' TERM
wait $!
"""
# The script stays in the Secret, and its shell becomes PID 1, which its `kill 1` counts on.
_CLIENT_ENTRY = 'exec bash -c "$(<"./$0")"'


@dataclass(frozen=True)
class PodPlace:
    namespace: str
    image: str
    pull_secret: str | None = None
    node_selector: Mapping[str, str] = field(default_factory=dict)
    limits: Mapping[str, str | int] = field(default_factory=dict)  # of the step's container
    run_as_user: int | None = None  # any but 0 makes a pod without a VPN meet the restricted profile
    schedule_timeout: float = 60  # for the pod to be admitted and given a node
    start_timeout: float = 900  # for it to run, which includes pulling its images
    unattended: int = 60  # seconds after which the cluster ends a step that nobody watches


def secret_for(step: Step, shared: Mapping[str, bytes], name: str, namespace: str) -> Manifest:
    """The variables are in it too: there, nothing expands them, and those who may read pods do not see them."""
    if any("\0" in text for text in (*step.argv, *step.environment.values())):
        raise InvalidInput("The step's command or one of its variables has a NUL character. Remove it.")
    variables = {name: value.encode(errors="surrogateescape") for name, value in step.environment.items()}
    parts = {"file": step.files, "shared": shared, "variable": variables}
    data = {key: part[name] for kind, part in parts.items() for name, key in _keys(kind, part).items()}
    if (size := sum(map(len, data.values()))) > MOST_BYTES:
        raise InvalidInput(
            f"The profile's secret, the step's variables and SHARED_DIR come to {size:,} bytes, and a pod can be "
            f"given {MOST_BYTES:,}. Put large files in the step's image."
        )
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": _metadata(name, namespace),
        "immutable": True,
        "data": {key: base64.b64encode(value).decode() for key, value in data.items()},
    }


def job_for(step: Step, shared: Mapping[str, bytes], name: str, place: PodPlace) -> Manifest:
    """Unless its deadline is pushed on, Kubernetes ends it and then removes it."""
    if not step.argv:
        raise InvalidInput(f"The step for the image {shown(place.image)} has no command.")
    volumes = [_volume("profile", name, _keys("file", step.files)), _volume("shared"), _volume("logs")]
    if shared:
        # In a folder of their own, apart from the links that the kubelet keeps at the top of the volume.
        volumes.append(_volume("seed", name, {f"files/{path}": key for path, key in _keys("shared", shared).items()}))
    containers = [_step_container(step, name, place, seeded=bool(shared))]
    if step.vpn:
        volumes += [_volume("vpn"), {"name": "tun", "hostPath": {"path": "/dev/net/tun", "type": "CharDevice"}}]
        # The kubelet goes in order, so pulling the client's image takes nothing from wait_timeout.
        containers.insert(0, _client_container(step.vpn))
    pod = {
        "containers": containers,
        "volumes": volumes,
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": GRACE_SECONDS,
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
        "nodeSelector": {"kubernetes.io/os": "linux", **place.node_selector},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
        "imagePullSecrets": [{"name": place.pull_secret}] if place.pull_secret else [],
    }
    metadata = _metadata(name, place.namespace)
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": place.unattended,
            "ttlSecondsAfterFinished": place.unattended,
            "template": {"metadata": {"labels": metadata["labels"]}, "spec": pod},
        },
    }


def owned_by(secret: Manifest, job: Manifest) -> Manifest:
    owner = {"apiVersion": "batch/v1", "kind": "Job", **{key: job["metadata"][key] for key in ("name", "uid")}}
    return {**secret, "metadata": {**secret["metadata"], "ownerReferences": [owner]}}


def _step_container(step: Step, secret: str, place: PodPlace, *, seeded: bool) -> dict[str, Any]:
    paths = {"CLUSTER_PROFILE_DIR": PROFILE_DIR, "SHARED_DIR": SHARED_DIR}
    if "kubeconfig" in step.files:
        paths["KUBECONFIG"] = f"{PROFILE_DIR}/kubeconfig"
    variables = [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}
        for name, key in _keys("variable", step.environment).items()
        if name not in paths
    ]
    mounts = {"profile": PROFILE_DIR, "shared": SHARED_DIR, "logs": "/logs"}
    mounts |= ({"seed": _SEED_DIR} if seeded else {}) | ({"vpn": "/tmp/vpn"} if step.vpn else {})
    wait = "no-vpn"
    if step.vpn:
        wait = "-1" if step.vpn.wait_timeout is None else str(math.ceil(step.vpn.wait_timeout))
    rights: dict[str, Any] = {"allowPrivilegeEscalation": False}
    if place.run_as_user is not None:
        rights["runAsUser"] = place.run_as_user
    if place.run_as_user:
        rights |= {"runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}}
    return {
        "name": STEP,
        "image": place.image,
        "command": _literal("/bin/sh", "-c", _ENTRY, STEP, wait, *step.argv),
        "env": [*variables, *({"name": name, "value": path} for name, path in paths.items())],
        "volumeMounts": _mounts(mounts),
        "resources": {"limits": {name: str(amount) for name, amount in place.limits.items()}},
        "securityContext": rights,
    }


def _client_container(vpn: Vpn) -> dict[str, Any]:
    return {
        "name": CLIENT,
        "image": vpn.image,
        "command": _literal("bash", "-c", _CLIENT_ENTRY, vpn.commands),
        "workingDir": PROFILE_DIR,
        "volumeMounts": _mounts({"profile": PROFILE_DIR, "logs": "/logs", "vpn": "/tmp/vpn", "tun": "/dev/net/tun"}),
        # A quota on CPU or memory admits only containers that name theirs.
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}},
        # An added capability takes effect only for root.
        "securityContext": {"runAsUser": 0, "capabilities": {"add": ["NET_ADMIN"]}},
    }


def _literal(*words: str) -> list[str]:
    """The kubelet would put the environment's values in for $(NAME)."""
    return [word.replace("$", "$$") for word in words]


def _keys(kind: str, names: Mapping[str, object]) -> dict[str, str]:
    """Numbered, as a Secret's keys allow fewer characters than the names of files do."""
    return {name: f"{kind}-{number}" for number, name in enumerate(names)}


def _volume(name: str, secret: str = "", keys: Mapping[str, str] | None = None) -> dict[str, Any]:
    # With no items, a Secret's volume would show every key.
    if not keys:
        return {"name": name, "emptyDir": {}}
    items = [{"key": key, "path": path} for path, key in keys.items()]
    return {"name": name, "secret": {"secretName": secret, "items": items}}


def _mounts(paths: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "mountPath": path} for name, path in paths.items()]


def _metadata(name: str, namespace: str) -> dict[str, Any]:
    return {"name": name, "namespace": namespace, "labels": {"app.kubernetes.io/managed-by": "accelfleet", LABEL: name}}
