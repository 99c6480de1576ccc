"""`k3s secrets-encrypt`: status, enable and rotate-keys. Other servers learn of a new key when they restart."""

import hashlib
import json
import time
from http import HTTPStatus

from . import bootstrap
from .config import Config
from .files import save
from .journal import Fatal
from .nodes import NODES
from .peer import Refused
from .tokens import ask_server

ANNOTATION = "k3s.io/encryption-config-hash"
_KEY_TYPES = {"aescbc": "AES-CBC", "secretbox": "XSalsa20-POLY1305"}
_DONE = {"enable": "secrets-encryption enabled", "rotate-keys": "keys rotated, reencryption finished"}


def command(arguments):
    operation, *arguments = arguments or [""]
    if operation not in ("status", *_DONE):
        raise Fatal(f"the lab's stand-in has secrets-encrypt status, enable and rotate-keys, but no {operation!r}")
    config = Config("secrets-encrypt", arguments)
    state = ask_server(config, config.data_dir / "server/token", "/v1-k3s/encrypt", operation=operation)
    if operation != "status":
        print(_DONE[operation])
    elif config.get("output") == "json":
        print(json.dumps(state, indent="\t"))
    elif "enable" not in state:
        print("Encryption Status: Disabled, no configuration file found")
    else:
        print(f"Encryption Status: {'Enabled' if state['enable'] else 'Disabled'}")
        print(f"Current Rotation Stage: {state['stage']}")
        print(f"Server Encryption Hashes: {state.get('hasherror', 'All hashes match')}")


def serve(cluster, request):
    if not cluster.nodes:
        raise Refused("runtime core not ready", HTTPStatus.SERVICE_UNAVAILABLE)
    return {"status": _status, "enable": _enable, "rotate-keys": _rotate_keys}[request["operation"]](cluster)


def annotate(cluster):
    """Tell the other servers what this one runs with."""
    if not cluster.config.is_on("secrets-encryption"):
        return True
    stage = cluster.directory / bootstrap.ENCRYPTION_STAGE
    digest = hashlib.sha256((cluster.directory / bootstrap.ENCRYPTION).read_bytes()).hexdigest()
    annotations = {ANNOTATION: f"{stage.read_text() if stage.exists() else 'start'}-{digest}"}
    return cluster.api.call("PATCH", f"{NODES}/{cluster.config.node_name}", {"metadata": {"annotations": annotations}})


def _status(cluster):
    if not (cluster.directory / bootstrap.ENCRYPTION).exists():
        return {"stage": "", "activekey": ""}
    keys = [
        f"{_KEY_TYPES[kind]} {key['name']}"
        for provider in _providers(cluster)
        for kind, settings in provider.items()
        for key in settings.get("keys", [])
    ]
    servers = _items(cluster, f"{NODES}?labelSelector=node-role.kubernetes.io/control-plane")
    hashes = {each["metadata"]["name"]: each["metadata"].get("annotations", {}).get(ANNOTATION) for each in servers}
    name = cluster.config.node_name
    if not hashes.get(name):
        raise Refused(f"missing annotation on node {name}", HTTPStatus.INTERNAL_SERVER_ERROR)
    state = {"stage": hashes[name].partition("-")[0], "activekey": next(iter(keys), ""), "enable": bool(keys)}
    if differing := [other for other in hashes if hashes[other] != hashes[name]]:
        return {**state, "hasherror": f"hash does not match between {name} and {differing[0]}"}
    return {**state, "hashmatch": True}


def _enable(cluster):
    if not (cluster.directory / bootstrap.ENCRYPTION).exists():
        _share(cluster, [])


def _rotate_keys(cluster):
    state = _status(cluster)
    if not state.get("hashmatch"):
        raise Refused(state.get("hasherror", "secrets encryption is not enabled"), HTTPStatus.BAD_REQUEST)
    kind = cluster.config.get("secrets-encryption-provider", "aescbc")
    new = bootstrap.new_provider(kind, f"-{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())}")
    _share(cluster, [new, *_providers(cluster)[:-1]])
    cluster.reload_api_server()
    for secret in _items(cluster, "/api/v1/secrets"):
        cluster.api.call("PUT", "/api/v1/namespaces/{namespace}/secrets/{name}".format(**secret["metadata"]), secret)
    save(cluster.directory / bootstrap.ENCRYPTION_STAGE, "reencrypt_finished")
    _share(cluster, [new])
    annotate(cluster)


def _share(cluster, providers):
    bootstrap.write_encryption(cluster.directory, providers)
    bootstrap.store(cluster.datastore, cluster.seal, cluster.directory)


def _providers(cluster):
    return json.loads((cluster.directory / bootstrap.ENCRYPTION).read_text())["resources"][0]["providers"]


def _items(cluster, collection):
    if not (listed := cluster.api.call("GET", collection)):
        raise Refused("runtime core not ready", HTTPStatus.SERVICE_UNAVAILABLE)
    return listed["items"]
