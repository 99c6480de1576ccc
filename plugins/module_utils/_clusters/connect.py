"""From a cluster's record to a client, through whatever lies between: a proxy, a jump host or a site's gateway."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from .._base import run_directory
from .._base.awx import under_awx
from .._base.files import write_text
from .._kube.client import Client
from .._kube.direct import Endpoint, connected
from .._providers.secrets import stored_private_key
from .._providers.ssh.key_files import write_key_files
from .._providers.ssh.known_hosts import ConnectionHostKeys
from .._providers.ssh.routes import common_args, route_from_data
from .._store.master_key import KeySource
from .._store.store import Record, Store
from .fields import jump_parts

REQUEST_SECONDS = 20
# The fields of a record that say how the cluster is reached. onboard writes the last two.
CONNECTION = (
    *("api_url", "ca_cert", "validate_certs", "tls_server_name", "impersonate"),
    *("ssh_jump", "private_key_secret", "private_key_file", "ssh_route", "ssh_command"),
)

Connector = Callable[[], AbstractContextManager[Client]]


def connector_for(
    store: Store, body: Mapping[str, Any], secrets: Mapping[str, str], timeout: float = REQUEST_SECONDS
) -> Connector:
    """Reads all that it needs from the open store now, so that another thread can connect."""
    fields: dict[str, Any] = {
        name: body[name] for name in ("ca_cert", "validate_certs", "tls_server_name", "impersonate") if name in body
    }
    fields.update(secrets)
    login = body.get("ssh_jump") and body.get("private_key_secret")
    key = stored_private_key(store, **login) if login else None
    host_keys = ConnectionHostKeys(store, hops) if under_awx() and (hops := _hops(body)) else None
    return partial(_open, Endpoint(body["api_url"], **fields), body, key, store.key, host_keys, timeout)


def reach(store: Store, record: Record) -> AbstractContextManager[Client]:
    return connector_for(store, record.body, store.secrets(record))()


@contextmanager
def _open(
    endpoint: Endpoint,
    body: Mapping[str, Any],
    key: str | None,
    master_key: KeySource,
    host_keys: ConnectionHostKeys | None,
    timeout: float,
) -> Iterator[Client]:
    with ExitStack() as stack:

        def folder() -> Path:
            made = run_directory.create(os.getpid())
            stack.callback(run_directory.wipe, made)
            return made

        ssh = body.get("ssh_command", ())
        if "ssh_route" in body:
            ssh = _route_command(body["ssh_route"], folder(), master_key)
        elif "ssh_jump" in body:
            key_file = body.get("private_key_file")
            if key:
                write_text(key_file := folder() / "key", key, 0o600)
            ssh = _jump_command(body["ssh_jump"], key_file)
        if host_keys:
            ssh = stack.enter_context(host_keys.checking(ssh, folder()))
        yield stack.enter_context(connected(endpoint, timeout, ssh))


def _hops(body: Mapping[str, Any]) -> list[str]:
    """As much of ssh's arguments as says which hosts it meets."""
    if "ssh_route" in body:
        return shlex.split(common_args(route_from_data(body["ssh_route"])))
    return (_jump_command(body["ssh_jump"], None) if "ssh_jump" in body else list(body.get("ssh_command", ())))[1:]


def _jump_command(jump: str, key_file: str | Path | None) -> list[str]:
    url = jump_parts(jump)
    flags = {"-l": url.username, "-p": url.port}
    identity = [f'IdentityFile="{str(key_file).replace("%", "%%")}"', "IdentitiesOnly=yes"] if key_file else []
    return [
        "ssh",
        *(word for option in ("StrictHostKeyChecking=accept-new", *identity) for word in ("-o", option)),
        *(word for flag, value in flags.items() if value for word in (flag, str(value))),
        "--",
        url.hostname or "",
    ]


def _route_command(route: Mapping[str, Any], folder: Path, master_key: KeySource) -> list[str]:
    options = {"master_key": master_key.text, "master_key_file": str(master_key.file)}
    ready, target = write_key_files({"server": route}, str(folder), **options)["server"], route["target"]
    return [
        "ssh",
        *(["-o", f'IdentityFile="{ready["private_key_file"]}"'] if ready["private_key_file"] else []),
        *shlex.split(ready["common_args"] or ""),
        *(["-p", str(target["port"])] if "port" in target else []),
        *("-l", target["user"], "--", target["address"]),
    ]
