"""The image that a model goes on top of, for those who need a shell in it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from ..._base.downloads import sha256_of
from ..._base.errors import FleetError, InvalidInput, NotFound, Refused, Unreachable
from ..._base.files import replacing
from ..._base.names import shown
from ..address import parse_address
from ..push_account import Registry
from ..repository import Repository
from . import documents
from .blobs import Blob, Span, blob_of
from .cache import Cache

_DIGEST = "sha256:[0-9a-f]{64}"
_NAME = re.compile(
    r"(?:(?P<host>localhost|[^/@]+[.:][^/@]+)/)?(?P<path>[a-z0-9][a-z0-9._/-]*)"
    rf"(?::(?P<tag>\w[\w.-]{{0,127}}))?(?:@(?P<digest>{_DIGEST}))?",
    re.ASCII,
)


class BaseImage:
    """It signs in only to `own`, the cluster's registry."""

    def __init__(self, name: str, own: Registry | None) -> None:
        if not (found := _NAME.fullmatch(name.removeprefix("docker://"))):
            raise InvalidInput("base_image is no image's name. Write it as REGISTRY/NAME:TAG, with no login.")
        try:
            address = parse_address(found["host"] or "docker.io")
        except InvalidInput as error:
            raise InvalidInput(f"base_image {error}") from None
        library = "library/" * (address.host == "docker.io" and "/" not in found["path"])
        registry = own if own and own.address.host == address.host else Registry(address)
        self._name, self._repository = name, Repository(registry, library + found["path"], "pull")
        self._is_own = registry is own
        self._top = self._manifest(found["digest"] or found["tag"] or "latest")
        self.digest = blob_of(self._top).digest

    def fetch(self, cache: Cache) -> list[documents.Base]:
        """For each of K3s's platforms that it is built for."""
        try:
            manifests = [self._top]
            if "manifests" in json.loads(self._top):
                listed = documents.read_index(self._top)["manifests"]
                manifests = [self._manifest(each["digest"]) for each in listed if _runs_k3s(each.get("platform", {}))]
            bases = [documents.read_base(each, lambda described: self._blob(described, cache)) for each in manifests]
        except (ValueError, TypeError):
            bases = []
        if not bases:
            raise Refused(f"{shown(self._name)} is no image for Linux on amd64, arm64 or arm/v7. Choose another base.")
        return bases

    def _manifest(self, reference: str) -> bytes:
        try:
            content = self._repository.manifest(reference)
        except Unreachable as error:
            raise Unreachable(
                f"base_image was not read. {str(error).partition('. ')[0]}. Check its name and this host's "
                "https_proxy, or take one from the cluster's own registry."
            ) from None
        except FleetError as error:
            if self._is_own or "cause" not in error.details:
                raise
            # The rest names the options of a stored registry.
            raise Refused(
                f"base_image was not read. {str(error).partition('. ')[0]}. It must be public, and on TLS that this "
                "host trusts. Only an import into a cluster can take it from that cluster's registry."
            ) from None
        if content is None:
            raise NotFound(f"{self._repository.name} has no {reference}. Check base_image.")
        if ":" in reference and blob_of(content).digest != reference:
            raise self._damaged()
        return content

    def _blob(self, described: Mapping[str, Any], cache: Cache) -> Blob:
        if not re.fullmatch(_DIGEST, digest := described["digest"]):
            raise ValueError(digest)
        with cache.held(checksum := digest.partition(":")[2]) as path:
            if not path.exists() or sha256_of(path) != checksum:
                with replacing(path, 0o600) as stream:
                    self._repository.read_blob(digest, stream.write)
                if sha256_of(path) != checksum:
                    raise self._damaged()
            return Blob(digest, [Span(path, path.stat().st_size)])

    def _damaged(self) -> Refused:
        return Refused(f"A part of {shown(self._name)} does not match its digest. Run again, or check the proxy.")


def _runs_k3s(platform: Mapping[str, Any]) -> bool:
    return any(each.items() <= platform.items() for each in documents.PLATFORMS)
