"""Tokens for the tests, and waiting for what the API server's caches learn a moment late."""

from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import accounts
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.permissions import permissions

TOKENS = {}


def eventually(read):
    return poll(read, bool, 30, 0.1)


def _is_fenced(client):
    try:
        client.merge_patch("/api/v1/namespaces/default", {"metadata": {"labels": {"a": "b"}}}, dryRun="All")
    except Refused:
        return True
    return False


def login(plane, *purposes, seconds=86_400 * 30):
    """The options of `cluster` for an account with these purposes."""
    key = plane.url, purposes, seconds
    if key not in TOKENS:
        account = accounts.Account("logins", "-".join(purposes).replace("_", "") or "nobody")
        accounts.grant(plane.admin, account, purposes, dry=False)
        TOKENS[key] = accounts.request_token(plane.admin, account, seconds)
        client = plane.client(TOKENS[key])
        assert eventually(lambda: {name for name, it in permissions(client).items() if it["granted"]} >= set(purposes))
        assert "projects" not in purposes or eventually(lambda: _is_fenced(client))
    return {"api_url": plane.url, "ca_cert": plane.ca_cert, "token": TOKENS[key]}
