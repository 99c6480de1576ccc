"""Namespaces that are a project's on the cluster, but not in this ledger: another store's, or a forced removal's."""

from __future__ import annotations

from .._kube.client import Client
from .._kube.tenancy import TENANT_LABEL
from .ledger import Ledger


def stray_warnings(client: Client, cluster: str, ledger: Ledger) -> list[str]:
    labelled = {each["metadata"]["name"] for each in client.items("/api/v1/namespaces", labelSelector=TENANT_LABEL)}
    if not (strays := sorted(labelled - {*ledger.quotas, *ledger.unsynced})):
        return []
    return [
        f"These namespaces of {cluster} have quotas that this store does not count: {', '.join(strays[:20])}. "
        "Set or remove each with project_quota."
    ]
