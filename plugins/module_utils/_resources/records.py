"""Definitions as the store keeps them, each under its id. A cluster's record lists the ids that are attached to it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._base.errors import Conflict, NotFound
from .._base.names import shown, suggestion
from .._base.plain import plain
from .._clusters.records import CLUSTER
from .._store.backends.contract import Content
from .._store.decoding import decoded
from .._store.store import Kind, Record, Store
from .definitions import Definition

DEFINITION = Kind("extended-resource-definition")
# The field of a cluster's record. Once it is there it stays, if empty, since nodes may have something to lose.
ATTACHED = "extended_resources"


def definition_body(definition: Definition) -> Content:
    return {name: value for name, value in plain(definition).items() if name != "id"}


def definition_from(record: Record) -> Definition:
    return decoded(Definition, f"extended resource definition {record.name}", record.body, record.name)


def stored_definitions(store: Store) -> list[Definition]:
    return sorted(map(definition_from, store.items(DEFINITION)), key=lambda each: each.name)


def attached_to(store: Store, cluster: Record) -> list[Definition]:
    records = (store.get(DEFINITION, each) for each in cluster.body.get(ATTACHED, ()))
    return [definition_from(record) for record in records if record]


def clusters_by_id(store: Store) -> dict[str, list[str]]:
    clusters: dict[str, list[str]] = {}
    for record in store.items(CLUSTER):
        for each in record.body.get(ATTACHED, ()):
            clusters.setdefault(each, []).append(record.name)
    return clusters


def called(definitions: Iterable[Definition], name: str) -> Definition | None:
    """By its name or its id."""
    return next((each for each in definitions if name.lower() in (each.id, each.name.lower())), None)


def ids_to_attach(store: Store, names: Sequence[str]) -> list[str]:
    known = stored_definitions(store)
    by_resource: dict[str, Definition] = {}
    for name in names:
        definition = called(known, name)
        if not definition:
            namesakes = [each.name for each in known if each.resource == name]
            advice = suggestion(name, namesakes or (each.name for each in known))
            raise NotFound(f"{ATTACHED} has {shown(name)}, which is no definition's name or id. {advice}")
        first = by_resource.setdefault(definition.resource, definition)
        if first != definition:
            raise Conflict(f"{first.name} and {definition.name} both define {first.resource}. Attach only one of them.")
    return sorted(each.id for each in by_resource.values())
