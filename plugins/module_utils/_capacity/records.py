"""A cluster's ledger is one record, so that two runs cannot both take the last GPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._base.plain import plain
from .._store.backends.contract import Content
from .._store.decoding import decoded
from .._store.store import Kind, Record, Store
from .._store.wrapper import retrying
from .amounts import Amounts, name_of, value_of
from .ledger import Ledger, Plan, Quota

_LATER_FIELDS = ("enforced", "priority_classes", "device_classes", "borrow", "default_gpus")


def _written(amounts: Amounts) -> Content:
    return {name_of(key): value_of(key, count) for key, count in sorted(amounts.items())}


def _summary(body: Content) -> Content:
    """One field for each node, tenant and project, so that an event shows just those that changed."""
    return {
        "cluster": body["cluster"],
        **({"pool": _written({"storage": body["storage"]})} if "storage" in body else {}),
        **{f"node {name}": _written(amounts) for name, amounts in body["pool"].items()},
        **{f"tenant {name}": _written(amounts) for name, amounts in body["envelopes"].items()},
        **{f"burst of {name}": _written(amounts) for name, amounts in body.get("bursts", {}).items()},
        **({"autoscale": body["autoscale"]} if body.get("autoscale") else {}),
        **{
            f"project {name}": {
                **{key: value for key, value in quota.items() if key != "burst"},
                **{key: _written(quota[key]) for key in ("amounts", "burst") if key == "amounts" or quota.get(key)},
            }
            for name, quota in body["quotas"].items()
        },
        **{
            f"MIG plan {name}": {
                key: plan[key] for key in ("id", "cards", "override_reason", "applying") if key in plan
            }
            for name, plan in body.get("plans", {}).items()
        },
    }


LEDGER = Kind("ledger", _summary)


def ledger_body(cluster: str, ledger: Ledger) -> Content:
    body = {"cluster": cluster, **plain(ledger)}
    # So a project of an earlier release stays as that wrote it, and can still read it.
    for quota in body["quotas"].values():
        for name in _LATER_FIELDS:
            if not quota[name]:
                del quota[name]
    return body


def ledger_from(record: Record | None) -> Ledger:
    if not record:
        return Ledger()
    where = f"ledger of {record.name}"
    fields = {name: value for name, value in record.body.items() if name != "cluster"}
    fields["quotas"] = {name: decoded(Quota, where, quota) for name, quota in fields["quotas"].items()}
    fields["plans"] = {name: decoded(Plan, where, plan) for name, plan in fields.get("plans", {}).items()}
    return decoded(Ledger, where, fields)


def stored_ledger(store: Store, cluster: str) -> Ledger:
    return ledger_from(store.get(LEDGER, cluster))


def note_drift(store: Store, cluster: str, drifted: Mapping[str, list[str]], shared: Sequence[str] = ()) -> None:
    """Marks those projects as unsynced, in an event that names their objects, and the `shared`, which are put back."""

    def attempt() -> None:
        ledger = ledger_from(record := store.get(LEDGER, cluster))
        marked = ledger_body(cluster, replace(ledger, unsynced=sorted({*ledger.unsynced, *drifted})))
        told: dict[str, object] = {"drift of the pool": {"put_back": list(shared)}} if shared else {}
        told |= {
            f"drift of project {name}": {"tenant": ledger.quotas[name].tenant, "put_back": titles}
            for name, titles in drifted.items()
            if titles and name in ledger.quotas
        }
        kind = replace(LEDGER, summary=lambda body: _summary(body) | (told if body == marked else {}))
        store.write(kind, cluster, record, marked)

    retrying(attempt)


def mark_unsynced(store: Store, cluster: str) -> list[str]:
    """Every project of the cluster. Returns their names."""

    def attempt() -> list[str]:
        ledger = ledger_from(record := store.get(LEDGER, cluster))
        if ledger.quotas:
            store.write(LEDGER, cluster, record, ledger_body(cluster, replace(ledger, unsynced=sorted(ledger.quotas))))
        return sorted(ledger.quotas)

    return retrying(attempt)
