"""internet_check: one probe, with the cluster's pull secret if its namespace has that."""

from __future__ import annotations

import uuid

from ..._base.errors import FleetError, Timeout
from ..._clusters.access.purposes import ADD_PURPOSE
from ..._clusters.connect import reach
from ..._clusters.discovery import advice_on
from ..._clusters.views import cluster_view
from ..._kube.client import is_forbidden
from ..._store.store import Record, Store
from ..edit import registry_view
from ..pull_secrets import OUTDATED, SECRET_NAME, UP_TO_DATE
from .job import ProbeRun
from .probe import NOT_STARTED, Probe, job_for
from .records import save_result


def check_internet(store: Store, cluster: Record, probe: Probe) -> str:
    """Stores the result, and returns its outcome."""
    job = job_for(
        probe,
        f"accelfleet-internet-check-{uuid.uuid4().hex[:8]}",
        pull_secret_in(store, cluster.name, probe.namespace),
        openshift=cluster_view(store, cluster)["platform"] == "OpenShift",
    )
    connection = reach(store, cluster)
    try:
        with connection as client:
            run = ProbeRun(client, job)
            result = run.result()
    except FleetError as error:
        message = f"The internet check of {cluster.name} could not run. {str(error).rstrip('.')}. {_advice(error)}"
        raise type(error)(message.strip(), **error.details) from None
    save_result(store, cluster.name, probe, result)
    store.warnings += run.warnings
    if result.outcome == NOT_STARTED:
        store.warnings.append(f"The probe did not start on {cluster.name}, so nothing was measured. {result.saw}")
    return result.outcome


def _advice(error: FleetError) -> str:
    if is_forbidden(error):
        return f"The login needs the purposes discovery and jobs. {ADD_PURPOSE}"
    return "Check api_url and the way there, or raise timeout." if isinstance(error, Timeout) else advice_on(error)


def pull_secret_in(store: Store, cluster: str, namespace: str) -> str | None:
    """By the store, so that the login needs no right to read secrets."""
    registry = registry_view(store, cluster)
    states = {each["namespace"]: each["state"] for each in registry["pull_secrets"]} if registry else {}
    return SECRET_NAME if states.get(namespace) in (UP_TO_DATE, OUTDATED) else None
