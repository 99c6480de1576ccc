"""What the controller forgets of a cluster that is reset: its kubeconfig and its record. Backups stay."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..._base.errors import InUse, InvalidInput, SealerUnconfigured, WrongMasterKey
from ..._base.names import registered_name
from ..._clusters import running_machines
from ..._clusters.records import CLUSTER
from ..._fleet import stored_kubeconfig
from ..._fleet.registration import unregister
from ..._kube.kubeconfig.withdraw import has_authority, withdraw
from ..._store.store import Record, Store
from .reset import Forgotten

_REMEDY = "The module cluster removes a record, with state: absent."


def forget(
    store: Store, cluster: str, servers: Mapping[str, Any], ca_hashes: Sequence[str], own: Path, merged: Path
) -> Forgotten:
    """Before the devices are wiped, since only they can say which cluster this is. `servers` has each one's K3s."""
    result = Forgotten()
    records = [
        record
        for record in store.items(CLUSTER)
        if record.name == registered_name(cluster) or record.body.get("onboarded_on") in servers
    ]
    names = dict.fromkeys([cluster, *(record.name for record in records)])
    if machines := list(dict.fromkeys(each for name in names for each in running_machines.recorded(store, name))):
        result.kept.append(
            f"the cloud machines {running_machines.in_words(machines)}. They go on running until cloud_node ends them, "
            "with state: absent and force."
        )
    lasting = [
        name
        for name, k3s in servers.items()
        if not k3s or any(path.endswith(".service") for path in k3s["foreign_files"])
    ]
    if lasting:
        if records or own.exists():
            why = f"the cluster may live on in {', '.join(lasting)}"
            result.kept.append(f"the kubeconfig and the store's record, since {why}. {_REMEDY}")
        return result
    for path in dict.fromkeys((own, merged)):
        try:
            result.removed += filter(None, [withdraw(path, cluster, ca_hashes, path == own, store.check_mode)])
        except InvalidInput as error:
            result.kept.append(f"a kubeconfig: {error}")
    if own.exists() and not ca_hashes:
        result.kept.append(f"{own}: no device shows that it is this cluster's.")
    secret = f"the store's secret {stored_kubeconfig.secret_of(cluster)}"
    try:
        result.removed += [secret] * stored_kubeconfig.withdraw(store, cluster, ca_hashes)
    except (SealerUnconfigured, WrongMasterKey) as error:
        result.kept.append(f"{secret}: {error}")
    for record in records:
        _forget_record(store, record, cluster, ca_hashes, result)
    return result


def _forget_record(store: Store, record: Record, cluster: str, ca_hashes: Sequence[str], result: Forgotten) -> None:
    title = f"the store's record of {record.name}"
    if has_authority(record.body.get("ca_cert", ""), ca_hashes):
        try:
            unregister(store, record.name)
        except InUse as error:
            result.kept.append(f"{title}, which the next onboard takes over. {error} {_REMEDY}")
        else:
            result.removed.append(title)
    elif record.name == registered_name(cluster):
        result.kept.append(f"{title}: no device shows that it is this cluster. {_REMEDY}")
