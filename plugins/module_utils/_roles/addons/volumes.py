"""Volumes that the API server drops from a pod spec, with their mounts, and with no error or warning.

It does so where a feature gate is off. A webhook may remove or replace a volume on purpose, and the object alone does
not tell which of the two it was. So a volume that is missing is tried once more by itself, in the dry run of a
PodTemplate in kube-system, which webhooks leave alone. Only names and kinds are compared, so defaults do not count.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..._base.dig import dig
from ..._base.errors import Conflict, NotFound, Refused
from ..._base.names import some_of
from ..._kube.objects import Manifest, title_of
from .resources import Resources

_POD_SPECS = (
    ("spec",),
    ("template", "spec"),
    ("spec", "template", "spec"),
    ("spec", "jobTemplate", "spec", "template", "spec"),
)
_PROBES = "/api/v1/namespaces/kube-system/podtemplates"
_NEEDS = {
    "image": "An image volume needs Kubernetes 1.35, or the feature gate ImageVolume. Else copy the files with an "
    "init container.",
    "clustertrustbundle": "clusterTrustBundle needs the feature gate ClusterTrustBundleProjection.",
    "podcertificate": "podCertificate needs the feature gate PodCertificateRequest.",
}
_UNKNOWN = "Check how its source is spelt, and that this version of Kubernetes has it."
_Pair = tuple[Manifest, Manifest | None]


def would_be_dropped(resources: Resources, objects: Iterable[Manifest]) -> str | None:
    """By dry runs. Of an object whose dry run fails, only `were_dropped` can tell."""
    return _dropped(resources, [(each, _dry_run(resources, each)) for each in objects if _volumes(each)])


def were_dropped(resources: Resources, objects: Iterable[Manifest]) -> str | None:
    wanted = [each for each in objects if _volumes(each)]
    return _dropped(resources, zip(wanted, resources.find(wanted), strict=True))


def _dropped(resources: Resources, pairs: Iterable[_Pair]) -> str | None:
    said, remedies = [], set()
    for wanted, stored in pairs:
        for name, volume in _volumes(wanted).items() if stored else ():
            kept, paths = _volumes(stored).get(name), _mount_paths(wanted, name)
            lacking = _lacking(volume, kept)
            is_replaced = not kept and paths and paths <= _mount_paths(stored)
            if lacking and not is_replaced and _server_leaves(resources, volume, kept):
                mounts = f", mounted at {some_of(sorted(paths))}" if paths else ""
                said.append(f"{'a source of ' * bool(kept)}the volume {name} of {title_of(wanted)}{mounts}")
                remedies |= {_NEEDS.get(source, _UNKNOWN) for source in lacking}
    return f"this cluster's API server drops {some_of(said, 3, '; ')}. {' '.join(sorted(remedies))}" if said else None


def _lacking(volume: Mapping[str, Any], kept: Mapping[str, Any] | None) -> set[str]:
    """The sources that `kept` has lost. A stray key beside a source that was kept is no loss."""
    if not kept:
        return _sources(volume) or {"emptydir"}
    if _sources(volume) & _sources(kept):
        return _projected(volume) - _projected(kept)
    # The server makes an emptyDir of a volume whose source it does not know.
    return {key.lower() for key, value in volume.items() if isinstance(value, Mapping) and value}


def _server_leaves(resources: Resources, volume: Mapping[str, Any], kept: Mapping[str, Any] | None) -> bool:
    """Whether the server by itself leaves of `volume` just what `kept` has."""
    spec = {"containers": [{"name": "probe", "image": "probe"}], "volumes": [volume]}
    probe = {"metadata": {"generateName": "accelfleet-probe-"}, "template": {"spec": spec}}
    try:
        left = _volumes(resources.client.create(_PROBES, probe, dryRun="All")).get(volume["name"])
    except Refused:
        return False
    return (_sources(left), _projected(left)) == (_sources(kept), _projected(kept))


def _dry_run(resources: Resources, manifest: Manifest) -> Manifest | None:
    """`default` stands in for a namespace that the add-on has yet to make."""
    for each in (manifest, {**manifest, "metadata": {**manifest["metadata"], "namespace": "default"}}):
        try:
            return resources.client.apply(path, each, dryRun="All") if (path := resources.path(each)) else None
        except NotFound:
            continue
        except (Refused, Conflict):
            break
    return None


def _listed(manifest: Manifest | None, *keys: str) -> Iterator[Mapping[str, Any]]:
    """The items of these lists of its pod spec."""
    for place in _POD_SPECS:
        if dig(manifest, *place, "containers"):
            yield from (item for key in keys for item in _mappings(dig(manifest, *place, key)))


def _mappings(value: Any) -> list[Mapping[str, Any]]:
    return [each for each in value if isinstance(each, Mapping)] if isinstance(value, list) else []


def _volumes(manifest: Manifest | None) -> dict[str, Mapping[str, Any]]:
    return {each["name"]: each for each in _listed(manifest, "volumes") if isinstance(each.get("name"), str)}


def _mount_paths(manifest: Manifest | None, volume: str | None = None) -> set[str]:
    containers = _listed(manifest, "initContainers", "containers")
    mounts = (mount for each in containers for mount in _mappings(each.get("volumeMounts")))
    return {str(mount.get("mountPath")) for mount in mounts if volume in (None, mount.get("name"))}


def _sources(volume: Mapping[str, Any] | None) -> set[str]:
    return {str(key).lower() for key, value in (volume or {}).items() if isinstance(value, Mapping)}


def _projected(volume: Mapping[str, Any] | None) -> set[str]:
    return {source for each in _mappings(dig(volume, "projected", "sources")) for source in _sources(each)}
