"""From a request to an image, wherever that is to go."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from ..._base.errors import InvalidInput, Refused
from ..._base.names import some_of
from ..._base.progress import Progress
from ..._providers.stored_secrets import stored_secret
from ..._store.store import Store
from ..push_account import Registry
from . import folder, snapshots, soundness
from .blobs import Image, blob_of, canonical
from .cache import Cache
from .layers import Layer, layer_of
from .request import Request
from .selection import select

LayerMaker = Callable[[str, Path, Callable[[int], None]], Layer]


def token_of(store: Store, request: Request) -> str | None:
    if not request.token_secret or request.folder:
        return None
    if re.fullmatch(r"hf_\w{20,}", request.token_secret):
        raise InvalidInput("token_secret holds a token. Store that with fleet_secret, and give the secret's name here.")
    values = stored_secret(store, request.token_secret, request.model)
    token = next(iter(values.values())) if len(values) == 1 else values.get("token", "")
    if not re.fullmatch("[!-~]+", token := token.removeprefix("\ufeff").strip()):
        raise InvalidInput(f"The secret {request.token_secret} has no token. Put one line under its key token.")
    return token


class Model:
    """Making one reads only lists. `origin` is the same for two models of the hub that make the same image."""

    def __init__(self, request: Request, token: str | None, cache: Cache, registry: Registry | None = None) -> None:
        # The libraries are slow to import, and that of the hub is an extra.
        try:
            from .base_image import BaseImage

            if not request.folder:
                from .hub import Hub
        except ImportError as error:
            raise Refused(
                f"This host's Python lacks {error.name}, which {request.model} needs. Run `pip install '.[models]'` in "
                "the collection's clone, or `pip install olot huggingface_hub`."
            ) from None
        self.request, self._cache, self._hub = request, cache, None if request.folder else Hub(request, token)
        paths = self._hub.files if self._hub else folder.listed(Path(request.model))
        self.selection = select(request.model, paths, request.include)
        if request.folder:
            snapshots.refuse_caches(request.folder, self.selection.taken)
        soundness.check_choice(request.model, paths, self.selection.taken, request.include)
        self._base = BaseImage(request.base_image, registry) if request.base_image else None
        self.revision, self.origin, self._files = request.revision, None, {}
        if self._hub:
            self.revision, self.license = self._hub.revision, self._hub.license
            chosen = self._hub.chosen(self.selection.taken)
            self.size = sum(file.size for file in chosen)
            checksums = {file.path: file.checksum for file in chosen}
            self.origin = blob_of(canonical([checksums, self._base and self._base.digest])).digest
        else:
            self.license = folder.license_in(Path(request.model))
            self._files = {path: folder.file_of(Path(request.model), path) for path in self.selection.taken}
            soundness.check_files(request.model, paths, self._files)
            self.size = sum(file.stat().st_size for file in self._files.values())

    @property
    def downloaded(self) -> int:
        return self._hub.downloaded if self._hub else 0

    @property
    def needs_fetching(self) -> bool:
        """Which check mode does not do."""
        return bool(self._hub or self._base)

    @property
    def warnings(self) -> list[str]:
        model, pickles, warnings = self.request.model, self.selection.pickles, []
        if pickles:
            said = f"{model} has pickles, which can run code when they are loaded, and no safetensors for them"
            warnings.append(f"{said}: {some_of(pickles)}.")
        # Publishers keep to the names that this goes by, but one's own folder may not.
        if self.request.folder and (left_out := self.selection.replaced):
            warnings.append(
                f"These files of {model} were left out, as copies of its safetensors or as training state: "
                f"{some_of(left_out, 20)}. To keep one, name it in full, as in include: ['*', {left_out[0]!r}]."
            )
        return warnings

    def build(self, make: LayerMaker = layer_of) -> Image:
        from .documents import assemble

        bases = self._base.fetch(self._cache) if self._base else []
        files = self._hub.download(self._hub.chosen(self.selection.taken), self._cache) if self._hub else self._files
        progress = Progress(f"Making the layers of {self.request.model}", self.size)
        return assemble([make(path, file, progress.add) for path, file in files.items()], bases)
