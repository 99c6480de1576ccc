"""What a cluster has of the objects that grants are made of, read in a few requests however many projects there are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from .._base.errors import Refused
from .._clusters.access import policies
from .._kube.client import Client, is_forbidden
from .._kube.objects import Manifest, collection_of, path_of
from .._kube.tenancy import POOL_LABEL
from .namespaces import KINDS, Setting, inside
from .priority_classes import Classes, default_class

Item = TypeVar("Item")
Result = TypeVar("Result")
# Up to so many projects are read one by one, and more with lists of the whole cluster.
_FEW = 3
_THREADS = 8


@dataclass(frozen=True)
class Enforcement:
    """What all projects share. `outdated` are the policies that are missing or differ, `labelled` the pool's nodes."""

    served: policies.Served
    outdated: Sequence[Manifest]
    classes: Classes
    labelled: Mapping[str, Mapping[str, str]]

    @property
    def holds(self) -> bool:
        return self.served.holding and not any(it["metadata"]["name"] != policies.STEER for it in self.outdated)

    @property
    def steers(self) -> bool:
        return bool(self.served.steering) and not any(it["metadata"]["name"] == policies.STEER for it in self.outdated)

    @cached_property
    def default_class(self) -> str:
        return default_class(self.classes)


@dataclass(frozen=True)
class ClusterState:
    """`objects` are by project, and include others' of the same kinds unless those are `unlisted` for lack of a right.

    `enforcement` is None if it was not asked for, or if the login may not read it, which `denied` then says.
    """

    namespaces: Mapping[str, Manifest]
    objects: Mapping[str, Sequence[Manifest]]
    unlisted: Collection[str] = field(default_factory=set)
    enforcement: Enforcement | None = None
    denied: str | None = None
    classless: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def setting(self, project: str) -> Setting:
        if not (shared := self.enforcement):
            has_own = any(it["metadata"]["name"].endswith("-classes") for it in self.objects.get(project, ()))
            return Setting(self.namespaces.get(project), None, not has_own)
        namespace, classless = self.namespaces.get(project), self.classless.get(project)
        return Setting(namespace, shared.default_class, shared.served.holding, classless)


def in_parallel(client: Client, work: Callable[[Item], Result], items: Collection[Item]) -> list[Result]:
    with ThreadPoolExecutor(min(client.connections, _THREADS)) as threads:
        return list(threads.map(work, items))


def read_state(client: Client, projects: Collection[str], *, enforcement: bool) -> ClusterState:
    """It only reads. A login of an earlier release, which may not list, is served too."""
    unlisted: set[str] = set()

    def read(kind: str) -> list[Manifest]:
        if kind == "Namespace" and len(projects) <= _FEW:
            return list(_by_name(client, kind, projects))
        try:
            return list(_listed(client, kind, projects))
        except Refused as error:
            if not is_forbidden(error):
                raise
            unlisted.add(kind)
            return list(_by_name(client, kind, projects))

    namespaces, *others = in_parallel(client, read, ["Namespace", *KINDS])
    objects = defaultdict(list)
    for found in (found for of_kind in others for found in of_kind):
        objects[found["metadata"]["namespace"]].append(found)
    shared, denied = None, None
    try:
        shared = read_enforcement(client) if enforcement else None
    except Refused as error:
        if not is_forbidden(error):
            raise
        denied = str(error)
    return ClusterState({it["metadata"]["name"]: it for it in namespaces}, dict(objects), unlisted, shared, denied)


def read_enforcement(client: Client) -> Enforcement:
    classes = client.items("/apis/scheduling.k8s.io/v1/priorityclasses")
    found = {
        each["metadata"]["name"]: {**each, "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
        for each in classes
    }
    served = policies.served(client)
    nodes = client.items("/api/v1/nodes", only_metadata=True, labelSelector=POOL_LABEL)
    labelled = {each["metadata"]["name"]: each["metadata"]["labels"] for each in nodes}
    return Enforcement(served, policies.outdated(client, policies.wanted_on(served), labels=False), found, labelled)


def _listed(client: Client, kind: str, projects: Collection[str]) -> Iterator[Manifest]:
    version, wanted = KINDS[kind][0] if kind in KINDS else "v1", set(projects)
    for within in projects if len(projects) <= _FEW else [None]:
        for each in client.items(collection_of(version, kind, within)):
            if each["metadata"].get("namespace", each["metadata"]["name"]) in wanted:
                yield {**each, "apiVersion": version, "kind": kind}


def _by_name(client: Client, kind: str, projects: Collection[str]) -> Iterator[Manifest]:
    for project in projects:
        paths = [path_of(inside(project, kind, name)) for name in KINDS[kind][1]] if kind in KINDS else None
        yield from filter(None, map(client.find, paths or [f"/api/v1/namespaces/{project}"]))
