"""Logging in with the user's own kubeconfig, which may be in several files, or broken."""

from __future__ import annotations

import base64
import logging
import os
import ssl
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import yaml

from .._base.errors import FleetError, InvalidInput, NotFound, Refused
from .._base.names import shown, suggestion
from .._kube.client import Client
from .._kube.from_kubeconfig import client_for
from .kubeconfig import load

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_LONGEST_PATH = 1024


@contextmanager
def logged_in(kubeconfig: str | None, context: str | None) -> Iterator[tuple[Client, str | None]]:
    """A client, and the cluster's CA as PEM if the kubeconfig has one."""
    where, name, cluster, user = read_context(kubeconfig, context)
    with tempfile.TemporaryDirectory(prefix="accelfleet-") as scratch, _logged_errors() as complaints:
        # The library gets a clean copy: it cannot read every encoding, and its errors quote whole entries.
        copy = Path(scratch, "kubeconfig")
        try:
            copy.write_text(_as_kubeconfig(cluster, _checked_login(user, Path(scratch))))
            login = client_for(copy, scratch=Path(scratch)), content_of(cluster, "certificate-authority")
        except FleetError:
            raise
        except Exception:
            raise InvalidInput(
                f"The context {shown(name)} of {where} has a certificate, key or login that cannot be read. "
                "Get the kubeconfig again."
            ) from None
        if complaints:
            said = " ".join(complaints[0].getMessage().split())[:500]
            raise Refused(f"The login command of the context {shown(name)} of {where} failed: {said}")
        try:
            yield login
        except FleetError as error:
            if error.details.get("http_status") not in (401, 403):
                raise
            advice = f"The context {shown(name)} of {where} must be a valid login with cluster-admin rights."
            raise Refused(f"{str(error).rstrip('.')}. {advice}", **error.details) from None


def read_context(kubeconfig: str | None, context: str | None) -> tuple[str, str, dict[str, Any], dict[str, Any]]:
    """The files that were read, and the context's name, cluster and user."""
    paths = _paths(kubeconfig)
    where = ", ".join(map(str, paths))
    return where, *_chosen([(path, load(path)) for path in paths], context, where)


def _paths(kubeconfig: str | None) -> list[Path]:
    if kubeconfig and ("\n" in kubeconfig or kubeconfig.startswith("{") or len(kubeconfig) > _LONGEST_PATH):
        raise InvalidInput("kubeconfig must be the path of a file, not its content.")
    names = [kubeconfig] if kubeconfig else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    paths = [Path(name).expanduser().absolute() for name in names if name]
    if found := [path for path in paths if path.is_file()]:
        return found
    raise NotFound(
        f"There is no kubeconfig at {', '.join(map(str, paths))}. Name one in `kubeconfig`. "
        "Without an administrator's, `manifests_only` of cluster_access lets someone else grant the rights."
    )


def _chosen(
    files: Sequence[tuple[Path, dict[str, Any]]], context: str | None, where: str
) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The context's name, cluster and user. As with kubectl, the first file to set something wins."""

    def entries(kind: str) -> dict[str, tuple[Path, dict[str, Any]]]:
        found = [(path, entry) for path, document in files for entry in document[f"{kind}s"]]
        return {str(entry["name"]): (path.parent, entry.get(kind) or {}) for path, entry in reversed(found)}

    contexts = entries("context")
    name = context or next((str(each["current-context"]) for _, each in files if each.get("current-context")), "")
    if name not in contexts:
        problem = f"has no context {shown(name)}" if name else "has no current context, so `context` must name one"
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


def _as_kubeconfig(cluster: dict[str, Any], user: dict[str, Any]) -> str:
    parts = {"cluster": cluster, "user": user, "context": {"cluster": "only", "user": "only"}}
    sections = {f"{kind}s": [{"name": "only", kind: body}] for kind, body in parts.items()}
    return yaml.safe_dump({"current-context": "only", **sections})


def _checked_login(user: dict[str, Any], scratch: Path) -> dict[str, Any]:
    """Otherwise a damaged key or token would only fail in the first request, as if the server were at fault."""
    if key := content_of(user, "client-key"):
        (scratch / "login.pem").write_text(f"{content_of(user, 'client-certificate')}\n{key}")
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(scratch / "login.pem", password="")
    token = str(user.get("token") or (Path(user["tokenFile"]).read_text() if "tokenFile" in user else "")).strip()
    if not (token.isascii() and token.isprintable()):
        raise ValueError("The token cannot go into a header.")
    return {**user, "token": token} if token else user


def content_of(entry: dict[str, Any], field: str) -> str | None:
    if f"{field}-data" in entry:
        return base64.b64decode(entry[f"{field}-data"]).decode()
    return Path(entry[field]).read_text() if field in entry else None


@contextmanager
def _logged_errors() -> Iterator[list[logging.LogRecord]]:
    """When a login command fails, the library logs that to the root logger and goes on with no login."""
    handler = BufferingHandler(capacity=100)
    handler.addFilter(lambda record: record.name == "root" and record.levelno >= logging.ERROR)
    logging.getLogger().addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger().removeHandler(handler)
