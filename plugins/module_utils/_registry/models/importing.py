"""model_import: a model into a cluster's registry, or into a folder. The cluster itself is never contacted."""

from __future__ import annotations

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..._base.awx import refuse_if_it_would_vanish
from ..._base.errors import FleetError, InvalidInput, Refused, Unreachable
from ..._base.names import some_of
from ..._clusters.records import registered, settings_of, stored_nodes
from ..._store.store import Record, Store
from ..push_account import Registry, registry_of
from ..repository import Repository
from .building import Model, token_of
from .cache import Cache
from .layout import opened_layout
from .pushing import has_whole, push
from .records import About, entries_of, note_in_registry
from .request import NO_REGISTRY, Request

_KUBELET = Path("/var/lib/kubelet")


@dataclass(frozen=True)
class Imported:
    """In check mode, `digest` and `sent` are None where only a download would tell."""

    model: Model
    name: str
    digest: str | None
    sent: int | None
    changed: bool
    warnings: Sequence[str] = ()

    @property
    def image(self) -> str | None:
        return self.digest and f"{self.name}@{self.digest}"


def describe(model: Model, image: str) -> About:
    return About(
        model=model.request.model, revision=model.revision, license=model.license, size=model.size, image=image
    )


def repository_of(registry: Registry, name: str) -> Repository:
    return Repository(registry, "/".join(filter(None, (registry.address.path, name))))


def into_folder(request: Request, token: str | None, dest: Path, cache: Cache, dry: bool) -> Imported:
    refuse_if_it_would_vanish("The image in", dest, "Set dest to a mount that lasts.")
    if request.folder and dest.resolve().is_relative_to(request.folder):
        raise InvalidInput(f"dest {dest} lies in the model's folder, and would go into the next image. Name another.")
    model, name = Model(request, token, cache), f"{NO_REGISTRY}/{request.name}"
    with opened_layout(dest, dry) as layout:
        if not (image := layout.made_from(model.origin)):
            layout.check_room(model.size)
            if dry and model.needs_fetching:
                return Imported(model, name, None, None, changed=True)
            image = model.build(layout.layer)
        layout.add(image, name, model.origin)
        return Imported(model, name, image.index.digest, layout.written, layout.changed)


@contextmanager
def _of_a_stored_registry() -> Iterator[None]:
    """A sign-in's advice names the options of image_registry, which this module does not have."""
    try:
        yield
    except FleetError as error:
        if "cause" not in error.details or error.details["cause"] == "gated":
            raise
        said = f"{error} The registry's settings are those of image_registry."
        if isinstance(error, Unreachable):
            said = f"{str(error).partition('. ')[0]}. Run again, or delegate the task to a host that reaches it."
        raise type(error)(said, **error.details) from None


@_of_a_stored_registry()
def into_registry(store: Store, request: Request, cluster: str, cache: Cache) -> Imported:
    """What the store knows of earlier imports spares a download, but only if the registry is seen to have it all."""
    record = registered(store, cluster)
    if not store.check_mode:
        store.refuse_if_read_only()
    registry = registry_of(store, record.name)
    if not request.folder or (request.base_image and not request.base_image.startswith(f"{registry.address.host}/")):
        _refuse_to_fetch_on(store, record)
    repository = repository_of(registry, request.name)
    entries = entries_of(store, record.name)
    earlier = [each for each in entries if each["nodes"] is None and each["image"].startswith(f"{repository.name}@")]
    digests = {each["image"].partition("@")[2]: each["origin"] for each in earlier}
    gone = [f"{repository.name}@{digest}" for digest in digests if not repository.manifest(digest)]
    model, sent = Model(request, token_of(store, request), cache, registry), 0
    same = (digest for digest, origin in digests.items() if origin and origin == model.origin)
    if not (digest := next((each for each in same if has_whole(repository, each)), None)):
        if store.check_mode and model.needs_fetching:
            return Imported(model, repository.name, None, None, changed=True)
        image = model.build()
        digest, sent = image.index.digest, push(repository, image, cache, store.check_mode)
    note_in_registry(store, record.name, describe(model, f"{repository.name}@{digest}"), model.origin, gone)
    others = {each["model"] for each in earlier if each["image"] not in gone}
    is_clash = others and request.model not in others and digest not in digests
    shared = (
        f"{repository.name} also holds {some_of(sorted(others))}. Both stay, by digest. Set name to keep them apart."
    )
    return Imported(model, repository.name, digest, sent, bool(sent), [shared] if is_clash else [])


def _refuse_to_fetch_on(store: Store, cluster: Record) -> None:
    """Sites reuse private addresses, so one alone does not make this host a node."""
    if not (settings_of(cluster).get("air_gapped") and _KUBELET.exists()):
        return
    for node in stored_nodes(store, cluster.name):
        if node["internal_ip"] and _is_own_address(node["internal_ip"]):
            raise Refused(
                f"{cluster.name} is declared air-gapped, and this task runs on its node {node['name']}, which has the "
                f"address {node['internal_ip']}. Nothing is fetched there: delegate the task to a host outside the "
                "cluster, or take the model from a folder, and any base_image from the cluster's registry."
            )


def _is_own_address(address: str) -> bool:
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True
