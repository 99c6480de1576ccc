"""NVIDIA's software in a cluster, under any name, and whose it is.

A server reads this before its cluster's hosts are changed, and the controller again before it runs Helm.
"""

from __future__ import annotations

import base64
import gzip
import json
import re
from typing import Any, Callable, Iterator, Mapping, Sequence, TypedDict

from .._base.errors import Refused
from . import commands
from .k3s import layout

# Our releases by the kind of GPU. Each is named as its chart and its namespace are.
RELEASES = {"discrete": "gpu-operator", "jetson": "nvidia-device-plugin"}
# Among a release's values, where it lasts for as long as nobody else sets those.
MARK = {"managedBy": "accelfleet.core"}
KIND_LABEL = "accelfleet.io/gpu"
PRIVILEGED = {"pod-security.kubernetes.io/enforce": "privileged"}
_OF_A_PLUGIN = re.compile(r"nvidia|\bhami\b|vgpu|gpushare|gpu-manager|FAIL_ON_INIT_ERROR|(DEVICE_LIST|MIG)_STRATEGY")
# NVIDIA's plugins for network cards, and for virtual machines.
_OF_OTHER_DEVICES = re.compile(r"rdma|sriov|mellanox|kubevirt|sandbox-device|vgpu-device-manager")
_BY_VARIABLE = re.compile(r"\bhami\b|vgpu|gpushare")
_KAI_GROUPS = ("kai.scheduler", "scheduling.run.ai")

Json = Mapping[str, Any]
# What the API has at a path, or None.
Get = Callable[[str], Any]


class Foreign(TypedDict):
    """Someone else's operator or device plugin. `kinds` are those of the GPUs that it may serve."""

    title: str
    namespace: str
    kinds: list[str]
    is_operator: bool
    has_our_name: bool
    runs_driver: bool
    runs_toolkit: bool
    uses_dra: bool
    # Where a plugin that stands alone has its pods.
    nodes: list[str]


class Software(TypedDict):
    """`ours` are the kinds that have a release of ours. `nfd` is someone else's Node Feature Discovery."""

    ours: list[str]
    foreign: list[Foreign]
    nfd: str | None
    sharers: list[str]


def survey(get: Get) -> Software:
    def items(path: str) -> list[Json]:
        return list((get(path) or {}).get("items") or ())

    groups = {group["name"] for group in get("/apis")["groups"]}
    values = {kind: _newest_values(get, name) for kind, name in RELEASES.items()}
    ours = [kind for kind, given in values.items() if given is not None and _is_ours(get, kind, given)]
    policies = [*items("/apis/nvidia.com/v1/clusterpolicies")] if "nvidia.com" in groups else []
    clusters = [*items("/apis/nvidia.com/v1alpha1/gpuclusters")] if "nvidia.com" in groups else []
    has_drivers = bool(clusters and items("/apis/nvidia.com/v1alpha1/nvidiadrivers"))
    operators = [*(_operator(each, None) for each in policies), *(_operator(each, has_drivers) for each in clusters)]
    # What a killed run of ours installed has lost its record, and the next install adopts it.
    is_ours = "discrete" in ours or (values["discrete"] is None and not any(it["runs_driver"] for it in operators))
    foreign = [each for each in operators if not (each["has_our_name"] and is_ours)]
    named = [kind for kind in values if kind not in ours and not (kind == "discrete" and foreign)]
    ours = [kind for kind in ours if not (kind == "discrete" and foreign)]
    foreign += [_release(get, kind, given) for kind, given in values.items() if kind in named and given is not None]

    others = [each for each in items("/apis/apps/v1/daemonsets") if not _is_of_known_owner(each)]
    plugins = list(_plugins(get, others, beside_operator=bool(operators)))
    nfd = [_name(each) for each in others if re.search(r"nfd-worker|node-feature-discovery", _programs(each))]
    sharing = (each for each in others if _is_plugin(each) and _BY_VARIABLE.search(_programs(each)))
    sharers = [f"the device plugin {_name(each)}" for each in sharing]
    return {
        "ours": ours,
        "foreign": foreign + plugins,
        "nfd": nfd[0] if nfd else None,
        "sharers": sharers + ["the KAI scheduler"] * any(group in groups for group in _KAI_GROUPS),
    }


def serving(software: Software, kind: str) -> Foreign | None:
    """Whose it is to serve GPUs of this kind, if not ours."""
    found = (each for each in software["foreign"] if kind in each["kinds"] and kind not in software["ours"])
    return next(found, None)


def release_record(secret: Json) -> Json:
    # Helm encodes the record, and the API encodes it again.
    record: Json = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    return record


def get_by_kubectl(path: str) -> Any:
    kubectl = (layout.BINARY, "kubectl", f"--kubeconfig={layout.KUBECONFIG}", "--request-timeout=30s")
    try:
        return json.loads(commands.run(*kubectl, "get", f"--raw={path}"))
    except Refused as error:
        if "(NotFound)" in str(error):
            return None
        raise


def _newest_values(get: Get, name: str) -> Json | None:
    selector = f"owner%3Dhelm,name%3D{name},status%21%3Dsuperseded,status%21%3Duninstalled"
    secrets = get(f"/api/v1/namespaces/{name}/secrets?labelSelector={selector}")["items"]
    newest = max(secrets, key=lambda secret: int(secret["metadata"]["labels"]["version"]), default=None)
    return release_record(newest).get("config") or {} if newest else None


def _is_ours(get: Get, kind: str, values: Json) -> bool:
    """Releases up to 0.4.0 have no mark, and are known by their values. The user may have replaced any one of those."""
    if MARK.items() <= values.items():
        return True
    text, any_taint = json.dumps(values, sort_keys=True), [{"operator": "Exists"}]
    if kind == "jetson":
        signs = [values.get("deviceDiscoveryStrategy") == "tegra", values.get("tolerations") == any_taint]
    else:
        signs = ['"DEVICE_LIST_STRATEGY"' in text, (values.get("daemonsets") or {}).get("tolerations") == any_taint]
    if f'"{KIND_LABEL}"' in text:
        return any(signs)
    has_our_map = kind == "jetson" or '{"default": "", "name": "accelfleet-mig-config"}' in text
    labels = get(f"/api/v1/namespaces/{RELEASES[kind]}")["metadata"]["labels"]
    return all(signs) and has_our_map and PRIVILEGED.items() <= labels.items()


def _helm_release(item: Json) -> tuple[str | None, str | None]:
    notes = item["metadata"].get("annotations") or {}
    return notes.get("meta.helm.sh/release-namespace"), notes.get("meta.helm.sh/release-name")


def _name(item: Json) -> str:
    return "{namespace}/{name}".format_map(item["metadata"])


def _operator(resource: Json, has_drivers: bool | None) -> Foreign:
    """From a ClusterPolicy, or with `has_drivers` from a GPUCluster, whose DRA driver needs no toolkit of the host."""
    (namespace, release), spec, is_dra = _helm_release(resource), resource.get("spec") or {}, has_drivers is not None
    what = f"{'GPUCluster' if is_dra else 'ClusterPolicy'} {resource['metadata']['name']}"
    return {
        "title": f"the GPU Operator of the release {namespace}/{release}" if release else f"the GPU Operator's {what}",
        "namespace": (resource.get("status") or {}).get("namespace") or namespace or RELEASES["discrete"],
        "kinds": ["discrete"],
        "is_operator": True,
        "has_our_name": namespace == release == RELEASES["discrete"],
        "runs_driver": bool(has_drivers) if is_dra else _is_on(spec, "driver"),
        "runs_toolkit": is_dra or _is_on(spec, "toolkit"),
        "uses_dra": is_dra,
        "nodes": [],
    }


def _release(get: Get, kind: str, values: Json) -> Foreign:
    """One that has our name. People run the plugin's chart for discrete cards too."""
    name, is_operator = RELEASES[kind], kind == "discrete"
    return {
        "title": f"the release {name}/{name}",
        "namespace": name,
        "kinds": ["discrete"] if is_operator else _kinds_of(values, beside_operator=False),
        "is_operator": is_operator,
        "has_our_name": True,
        "runs_driver": is_operator and _is_on(values, "driver"),
        "runs_toolkit": is_operator and _is_on(values, "toolkit"),
        "uses_dra": False,
        "nodes": [] if is_operator else _nodes_of(get, name, None),
    }


def _nodes_of(get: Get, namespace: str, owner: str | None) -> list[str]:
    return sorted(
        {
            pod["spec"].get("nodeName", "")
            for pod in get(f"/api/v1/namespaces/{namespace}/pods")["items"]
            if any(owner in (None, each["uid"]) for each in pod["metadata"].get("ownerReferences", ()))
        }
    )


def _is_on(settings: Json, operand: str) -> bool:
    return (settings.get(operand) or {}).get("enabled") is not False


def _is_of_known_owner(daemon_set: Json) -> bool:
    """An operator's operand, or a part of a release with our name: those are judged as a whole."""
    owners = daemon_set["metadata"].get("ownerReferences") or ()
    namespace, release = _helm_release(daemon_set)
    return any(it["apiVersion"].startswith("nvidia.com/") for it in owners) or (
        namespace == release and release in RELEASES.values()
    )


def _programs(daemon_set: Json) -> str:
    pod = daemon_set["spec"]["template"]["spec"]
    return json.dumps([daemon_set["metadata"]["name"], pod["containers"], pod.get("runtimeClassName")])


def _is_plugin(daemon_set: Json) -> bool:
    volumes, programs = daemon_set["spec"]["template"]["spec"].get("volumes") or (), _programs(daemon_set)
    folders = {(volume.get("hostPath") or {}).get("path", "").rstrip("/").rpartition("/")[2] for volume in volumes}
    reaches_kubelet = "device-plugins" in folders or (
        "kubelet" in folders and bool(re.search("device.plugin", programs))
    )
    return reaches_kubelet and bool(_OF_A_PLUGIN.search(programs)) and not _OF_OTHER_DEVICES.search(programs)


def _plugins(get: Get, daemon_sets: Sequence[Json], beside_operator: bool) -> Iterator[Foreign]:
    for each in daemon_sets:
        is_dra = "gpu-kubelet-plugin" in _programs(each)
        if is_dra or _is_plugin(each):
            yield {
                "title": f"the {'DRA driver' if is_dra else 'device plugin'} {_name(each)}",
                "namespace": each["metadata"]["namespace"],
                "kinds": _kinds_of(each["spec"]["template"]["spec"], beside_operator or is_dra),
                "is_operator": False,
                "has_our_name": False,
                "runs_driver": False,
                "runs_toolkit": is_dra,
                "uses_dra": is_dra,
                "nodes": _nodes_of(get, each["metadata"]["namespace"], each["metadata"]["uid"]),
            }


def _kinds_of(settings: Json, beside_operator: bool) -> list[str]:
    if re.search(r"\b(tegra|jetson|orin|xavier)\b", json.dumps(settings), re.IGNORECASE):
        return ["jetson"]
    return ["discrete"] if beside_operator else ["discrete", "jetson"]
