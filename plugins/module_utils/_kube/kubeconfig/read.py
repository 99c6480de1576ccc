"""Reading the user's own kubeconfig, which may be in several files, or broken."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..._base.errors import InvalidInput, NotFound
from ..._base.names import shown, suggestion
from ..._base.text import decoded

SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_IMPERSONATION = ("as", "as-uid", "as-groups", "as-user-extra")
_LONGEST_PATH = 1024
_SIZE_LIMIT = 16 << 20


class Context(NamedTuple):
    """`where` names the files that were read."""

    where: str
    name: str
    cluster: dict[str, Any]
    user: dict[str, Any]

    @property
    def title(self) -> str:
        return f"context {shown(self.name)} of {self.where}"


def read_context(kubeconfig: str | None, context: str | None, prefix: str = "") -> Context:
    """`prefix` is what the two options' names begin with."""
    paths = _paths(kubeconfig, prefix)
    where = ", ".join(map(str, paths))
    return Context(where, *_chosen([(path, load(path)) for path in paths], context, where, prefix))


def content_of(entry: dict[str, Any], field: str) -> str | None:
    if f"{field}-data" in entry:
        return base64.b64decode(entry[f"{field}-data"]).decode()
    return decoded(Path(entry[field]).read_bytes()) if field in entry else None


def fits_a_header(token: str) -> bool:
    return token.isascii() and token.isprintable()


def impersonation(chosen: Context) -> dict[str, Any] | None:
    """Whom the user acts as, in the kubeconfig's own fields."""
    acting = {name: chosen.user[name] for name in _IMPERSONATION if chosen.user.get(name)}
    if not acting:
        return None
    extra = acting.get("as-user-extra", {})
    lists = [[acting.get("as"), acting.get("as-uid", "")], acting.get("as-groups", [])]
    lists += [list(extra), *extra.values()] if isinstance(extra, dict) else [None]
    if not all(
        isinstance(each, list) and all(isinstance(it, str) and it.isprintable() for it in each) for each in lists
    ):
        raise InvalidInput(
            f"The user of the {chosen.title} acts as someone else, but not as kubectl writes it: `as` is needed, "
            "it and `as-uid` are text, and `as-groups` and each entry of `as-user-extra` are lists of text."
        )
    return acting


def load(path: Path) -> dict[str, Any]:
    """A missing or empty file is a kubeconfig with nothing in it."""

    def refusal(problem: str) -> InvalidInput:
        return InvalidInput(f"{path} {problem}, so it was left as it is. Mend it, or name another file.")

    if path.exists() and path.stat().st_size > _SIZE_LIMIT:
        raise refusal(f"is larger than {_SIZE_LIMIT >> 20} MiB")
    try:
        documents = [
            each for each in yaml.safe_load_all(path.read_bytes() if path.exists() else b"") if each is not None
        ]
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        raise refusal(f"is not valid YAML{f' at line {mark.line + 1}' if mark else ''}") from None
    except RecursionError:
        raise refusal("is nested too deeply") from None
    if len(documents) > 1:
        raise refusal("holds several YAML documents")
    document = documents[0] if documents else {"apiVersion": "v1", "kind": "Config"}
    if not isinstance(document, dict) or not (document.get("kind") == "Config" or document.keys() & SECTIONS):
        raise refusal("is not a kubeconfig")
    for section, body in SECTIONS.items():
        entries = document[section] = document.get(section) or []
        if not isinstance(entries, list) or not all(_is_entry(entry, body) for entry in entries):
            raise refusal(f"has `{section}` that are not a list of named entries")
    return document


def _paths(kubeconfig: str | None, prefix: str) -> list[Path]:
    if kubeconfig and ("\n" in kubeconfig or kubeconfig.startswith("{") or len(kubeconfig) > _LONGEST_PATH):
        raise InvalidInput(f"{prefix}kubeconfig must be the path of a file, not its content.")
    names = [kubeconfig] if kubeconfig else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    paths = [Path(os.path.expanduser(name)).absolute() for name in names if name]  # noqa: PTH111
    if found := [path for path in paths if path.is_file()]:
        return found
    missing = f"There is no kubeconfig at {', '.join(map(str, paths))}. Name one in `{prefix}kubeconfig`."
    otherwise = " Without an administrator's, `manifests_only` of cluster_access lets someone else grant the rights."
    raise NotFound(missing if prefix else missing + otherwise)


def _chosen(
    files: Sequence[tuple[Path, dict[str, Any]]], context: str | None, where: str, prefix: str
) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The context's name, cluster and user. As with kubectl, the first file to set something wins."""

    def entries(kind: str) -> dict[str, tuple[Path, dict[str, Any]]]:
        found = [(path, entry) for path, document in files for entry in document[f"{kind}s"]]
        return {str(entry["name"]): (path.parent, entry.get(kind) or {}) for path, entry in reversed(found)}

    contexts = entries("context")
    name = context or next((str(each["current-context"]) for _, each in files if each.get("current-context")), "")
    if name not in contexts:
        problem = (
            f"has no context {shown(name)}" if name else f"has no current context, so `{prefix}context` must name one"
        )
        raise NotFound(f"{where} {problem}. {suggestion(name, sorted(contexts))}")

    def part(kind: str) -> dict[str, Any]:
        found = entries(kind).get(str(contexts[name][1].get(kind)))
        if not found:
            raise InvalidInput(f"{where} lacks the {kind} of its context {shown(name)}. Get the kubeconfig again.")
        return _with_whole_paths(*found)

    cluster = part("cluster")
    if not str(cluster.get("server")).startswith(("https://", "http://")):
        raise InvalidInput(f"The context {shown(name)} of {where} has no `server` such as https://api.example:6443.")
    return name, cluster, part("user")


def _with_whole_paths(folder: Path, entry: dict[str, Any]) -> dict[str, Any]:
    """Relative paths start at the kubeconfig's folder."""
    entry = {key: value for key, value in entry.items() if value not in (None, "")}
    for field in entry.keys() & _FILE_FIELDS:
        path = folder / str(entry[field])
        if not os.access(path, os.R_OK) and f"{field}-data" not in entry:
            raise InvalidInput(
                f"The kubeconfig's {field}, {shown(str(entry[field]))}, is not a file that can be read from {folder}."
            )
        entry[field] = str(path)
    command = entry["exec"].get("command") if isinstance(entry.get("exec"), dict) else None
    if isinstance(command, str) and "/" in command:
        entry["exec"] = {**entry["exec"], "command": str(folder / command)}
    return entry


def _is_entry(entry: Any, body: str) -> bool:
    return isinstance(entry, dict) and "name" in entry and isinstance(entry.get(body) or {}, dict)
