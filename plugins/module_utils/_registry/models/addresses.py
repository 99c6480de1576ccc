"""A model's id on Hugging Face, in the forms in which people copy it."""

from __future__ import annotations

import re
from urllib.parse import unquote

from ..._base.errors import InvalidInput
from ..._base.names import shown

_WORD = r"\w(?:[\w.-]{0,94}\w)?"
_ID = re.compile(rf"(?:hf://)?(?P<id>(?:{_WORD}/)?{_WORD})/?(?:(?:@|/tree/)(?P<revision>\S+))?", re.ASCII)
_URL = re.compile(r"(?:https?://|ssh://)?(?:git@|www\.)?(?:huggingface|hf)\.co[/:](?P<path>[^?#]*).*", re.IGNORECASE)
_PAGE = re.compile(
    rf"(?P<id>(?:{_WORD}/)??{_WORD})/(?:(?:tree|blob|resolve|raw|commits?)/"
    r"(?P<revision>refs/[^/]+/[^/]+|[^/]+)(?:/(?P<path>.+))?|(?:discussions|settings)(?:/.*)?)",
    re.ASCII,
)
_TOKEN = re.compile(r"hf_[A-Za-z0-9]{30,}")
_LOGIN = re.compile(r"//(?!git@)[^/\s]*@|^[^/\s:@]+:[^/\s@]+@")


def has_token(text: str) -> bool:
    return bool(_TOKEN.search(text))


def has_login(text: str) -> bool:
    return not text.startswith("hf://") and bool(_LOGIN.search(text))


def read_id(text: str) -> tuple[str, str | None] | None:
    """The id, and any revision that comes with it."""
    if url := _URL.fullmatch(text):
        text = url["path"].strip("/")
        if (kind := text.partition("/")[0]) in ("datasets", "spaces", "collections", "papers"):
            raise InvalidInput(f"model is the address of one of the hub's {kind}, and not of a model.")
        if page := _PAGE.fullmatch(text):
            revision = page["revision"] and unquote(page["revision"])
            if page["path"]:
                # The whole may be a hundred times as large, and the one file of no use.
                raise InvalidInput(
                    f"model is the address of a part of a model. Give model: {page['id']} and revision: "
                    f"{shown(revision)}, and to take only that part, include: [{shown(unquote(page['path']))}]."
                )
            return page["id"], revision
    found = _ID.fullmatch(text.removesuffix(".git"))
    return found and (found["id"], found["revision"])
