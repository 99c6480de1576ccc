"""`k3s token rotate`. As in K3s, the running server does the work, and takes the old password until it restarts."""

import secrets
from pathlib import Path

from . import bootstrap
from .config import Config
from .journal import Fatal
from .peer import Peer, Refused, parse_token

# Whatever the data folder is.
TOKEN_FILE = Path("/var/lib/rancher/k3s/server/token")


def command(arguments):
    operation, *arguments = arguments or [""]
    if operation != "rotate":
        raise Fatal(f"the lab's stand-in has token rotate, but no {operation!r}")
    config = Config("token", arguments)
    print("WARNING: Keep a record of the old token. A snapshot opens only with the token of its time.")
    ask_server(config, TOKEN_FILE, "/v1-k3s/token", new_token=config.get("new-token"))
    print("Token rotated, restart k3s nodes with new token")


def ask_server(config, token_file, path, **request):
    if not (config.get("token") or token_file.exists()):
        raise Fatal(f"open {token_file}: no such file or directory")
    token = config.get("token") or token_file.read_text().strip()
    try:
        return Peer(config.get("server", "https://127.0.0.1:6443"), token, "server", timeout=90).ask(path, **request)
    except Refused as refusal:
        raise Fatal(f"see server log for details: {refusal}" if refusal.status else str(refusal)) from None


def rotate(cluster, request):
    old, new = cluster.seal, parse_token(request["new_token"] or secrets.token_hex(16))[2]
    bootstrap.stored(cluster.datastore, old)  # Refuses if another server has rotated it since this one started.
    passwords = {"server": new, "node": cluster.passwords["node"] if cluster.config.secret("agent-token") else new}
    bootstrap.complete(cluster.directory, passwords)
    cluster.write_tokens(passwords)
    bootstrap.store(cluster.datastore, new, cluster.directory, in_place_of=old)
    cluster.seal = new
