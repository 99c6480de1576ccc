"""Clusters as the modules return them, with no token."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any

from .._kube.expiry import NOTICE
from .._store.store import Record, Store
from .discovery import UNKNOWN
from .identity import is_ours
from .records import STATUS

_SETTINGS = {
    **dict.fromkeys(("api_url", "ca_cert", "tls_server_name", "ssh_jump", "uid")),
    **dict.fromkeys(("login", "impersonate", "token_expires")),
    **dict.fromkeys(("air_gapped", "home", "allow_repartitioning", "via_proxy"), False),
    "validate_certs": True,
}
_FOUND = {
    "status": UNKNOWN,
    "message": "",
    **dict.fromkeys(("platform", "version", "kubernetes_version", "infrastructure", "apps_domain")),
    **dict.fromkeys(("nodes", "gpu_nodes", "gpu_cards", "gpu_nodes_with_unknown_cards", "schedulable_devices")),
    **dict.fromkeys(("fpgas", "last_discovered", "last_tried", "granted_from", "renewable")),
}


def cluster_view(store: Store, record: Record) -> dict[str, Any]:
    status = store.get(STATUS, record.name)
    view = {
        "name": record.name,
        **{name: record.body.get(name, default) for name, default in _SETTINGS.items()},
        **{name: record.body.get(name, []) for name in ("mig_geometry", "extended_resources")},
        **{name: status.body.get(name, default) if status else default for name, default in _FOUND.items()},
    }
    renews = record.body.get("renew_token", bool(view["renewable"]))
    return view | {"renew_token": renews, "grantable": is_ours(store, view["granted_from"])}


def expiry_warnings(view: dict[str, Any]) -> list[str]:
    if not view["token_expires"]:
        return []
    left = datetime.fromisoformat(view["token_expires"]) - datetime.now(UTC)
    if left > NOTICE:
        return []
    renewable = view["renew_token"] and view["renewable"] is not False and left > timedelta()
    remedy = "Run the discover playbook, which renews it" if renewable else "Give cluster a new one, or run onboard"
    verb = "expires" if left > timedelta() else "expired"
    return [f"The {view['login']} of {view['name']} {verb} at {view['token_expires']}. {remedy}."]
