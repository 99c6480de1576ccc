"""Which model is asked for, and what its image is to be called."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._base.errors import InvalidInput, NotFound
from ..._base.names import shown
from ..._input.variables import structured
from . import addresses, snapshots

KEYS = ("model", "revision", "include", "name", "base_image", "token_secret")
# In front of the name of an image that is in no registry. No resolver answers for it, so nobody can offer another.
NO_REGISTRY = "accelfleet.invalid"
_SEGMENT = r"[a-z0-9]+(?:[._-][a-z0-9]+)*"
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Request:
    """`model` is the id on the hub, or the path of `folder`. `name` is the image's, without a registry's address."""

    model: str
    folder: Path | None
    name: str
    revision: str | None = None
    include: tuple[str, ...] = ()
    base_image: str | None = None
    token_secret: str | None = None


def read_request(options: Mapping[str, Any], start: Path) -> Request:
    """A relative folder lies in `start`. pathlib would raise for a text that is too long, or names no user's home."""
    model, revision, name, base_image, token_secret = (_text(key, options.get(key)) for key in KEYS if key != "include")
    if not model:
        raise InvalidInput("model is empty. Give an id such as sentence-transformers/all-MiniLM-L6-v2, or a folder.")
    path, folder = start / os.path.expanduser(model), None  # noqa: PTH111
    if os.path.isdir(path):  # noqa: PTH112
        folder, revision = snapshots.chosen(path.resolve(), revision)
        model, title = str(folder), snapshots.id_of(folder) or folder.name
    elif found := addresses.read_id(model):
        if found[1] and revision not in (None, found[1]):
            raise InvalidInput(f"{shown(model)} names another revision than revision does. Leave one out.")
        model = title = found[0]
        revision = revision or found[1]
    elif os.path.exists(path):  # noqa: PTH110
        raise InvalidInput(f"{path} is a file. Give its folder as model, and its name as include.")
    else:
        # A query may hold a signature.
        said = shown(model.partition("?")[0])
        raise NotFound(f"{said} is no folder on this host, and no id such as openai-community/gpt2.")
    name = name or "/".join(("models", *map(_as_segment, title.split("/"))))
    if len(name) > _LONGEST_NAME or not re.fullmatch(rf"{_SEGMENT}(/{_SEGMENT})*", name):
        raise InvalidInput(
            f"An image cannot be called {shown(name)}. Set name to something like models/my-model: up to "
            f"{_LONGEST_NAME} small letters and digits, separated by '/', '.', '_' or '-'."
        )
    return Request(model, folder, name, revision, _patterns(options.get("include")), base_image, token_secret)


def _text(key: str, value: Any) -> str | None:
    """A number cannot be turned back into what was typed."""
    if not isinstance(value, str | None):
        raise InvalidInput(f"{key} is no text. Put it in quotes, since YAML reads 1.10 as 1.1, and 010 as 8.")
    text = (value or "").strip()
    if key != "token_secret" and (addresses.has_token(text) or (key == "model" and addresses.has_login(text))):
        raise InvalidInput(
            f"{key} holds a login or a token. Take that out, store the token with fleet_secret, and give the secret's "
            "name as token_secret."
        )
    return text or None


def _patterns(value: Any) -> tuple[str, ...]:
    """A file's name may have a space in it."""
    value = structured(value)
    listed = value if isinstance(value, list) else re.split(r"[,\n]", _text("include", value) or "")
    return tuple(filter(None, ((_text("An item of include", each) or "").removeprefix("./") for each in listed)))


def _as_segment(text: str) -> str:
    return re.sub(r"[^a-z0-9]{2,}|[^a-z0-9._]", "-", text.lower()).strip("._-")
