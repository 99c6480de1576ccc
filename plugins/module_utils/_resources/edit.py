"""Making, editing and removing extended resource definitions."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from .._base.errors import InvalidInput
from .._input.locations import Findings
from .._providers.rules import refuse_if_any
from .._store.store import Store
from .._store.wrapper import retrying
from .definitions import Definition
from .fields import DefinitionRequest
from .records import DEFINITION, called, clusters_by_id, definition_body, definition_from


def save_definitions(store: Store, requests: Sequence[DefinitionRequest]) -> list[Definition]:
    """All are checked before any is written."""

    def attempt() -> list[Definition]:
        records, findings = {record.name: record for record in store.items(DEFINITION)}, Findings()
        stored = list(map(definition_from, records.values()))
        planned = plan_definitions(stored, requests, findings)
        findings.raise_faults()
        check_grants(store, planned)
        for each in planned:
            store.write(DEFINITION, each.id, records.get(each.id), definition_body(each))
        _warn_of_namesakes(store, stored, requests, "this makes another, which is attached to no cluster")
        return planned

    return retrying(attempt) if requests else []


def check_grants(store: Store, planned: Sequence[Definition]) -> None:
    if planned:
        # It brings the Kubernetes client along, which would double the start of every fleet_apply.
        from .grants import check_mappings

        check_mappings(store, planned)


def remove_definitions(store: Store, requests: Sequence[DefinitionRequest]) -> None:
    def refuse_if_attached(definition: Definition) -> None:
        remedy = "Take it out of their extended_resources first, with the module cluster."
        refuse_if_any(clusters_by_id(store).get(definition.id, ()), f"The definition {definition.name}", remedy)

    def attempt() -> None:
        records = {record.name: record for record in store.items(DEFINITION)}
        stored = list(map(definition_from, records.values()))
        for each in {found.id: found for request in requests if (found := _meant(stored, request))}.values():
            store.remove(DEFINITION, records[each.id], partial(refuse_if_attached, each))
        _warn_of_namesakes(store, stored, requests, "none is removed for it")

    if requests:
        retrying(attempt)


def plan_definitions(
    stored: Sequence[Definition], requests: Sequence[DefinitionRequest], findings: Findings
) -> list[Definition]:
    known = {each.id: each for each in stored}
    planned: dict[str, Definition] = {}
    # Where several could be called by one resource's name, those with an id go by that.
    claims = Counter(
        resource for _, resource in {(request.id, request.resource) for request in requests if not request.name}
    )
    for request in requests:
        others = list(known.values())
        try:
            old = _meant(others, request)
            new = _edited(old, request) if old else _new(others, request, contested=claims[request.resource] > 1)
            if planned.setdefault(new.id, new) != new:
                raise InvalidInput(f"The definition {new.name} is given twice, with two mappings. Keep one.")
            known[new.id] = new
        except InvalidInput as error:
            findings.faults.append(f"{request.place}: {error}" if request.place else str(error))
    return list(planned.values())


def definition_views(store: Store, definitions: Sequence[Definition]) -> list[dict[str, Any]]:
    clusters = clusters_by_id(store)
    return [{"id": each.id, **definition_body(each), "clusters": clusters.get(each.id, [])} for each in definitions]


def _meant(known: Sequence[Definition], request: DefinitionRequest) -> Definition | None:
    return called(known, request.id or request.name or request.resource or "")


def _namesakes(known: Sequence[Definition], request: DefinitionRequest) -> str:
    """Advice for a request that calls a definition by its resource, where that has another name."""
    asked = (request.id or request.name or request.resource or "").lower()
    names = " or ".join(sorted(f"{each.name} ({each.id})" for each in known if each.resource.lower() == asked))
    return f" If you mean {names}, which has that resource, give its name or id." if names else ""


def _warn_of_namesakes(
    store: Store, stored: Sequence[Definition], requests: Sequence[DefinitionRequest], effect: str
) -> None:
    for request in requests:
        if not _meant(stored, request) and (advice := _namesakes(stored, request)):
            store.warnings.append(f"No definition is called {request.name or request.resource}, so {effect}.{advice}")


def _edited(old: Definition, request: DefinitionRequest) -> Definition:
    if request.resource not in (None, old.resource):
        raise InvalidInput(
            f"The definition {old.name} is of {old.resource}, and that cannot change. "
            f"Make another one for {request.resource}."
        )
    # A reason holds for the mapping that it was given with.
    new = replace(old, mapping=request.mapping or old.mapping, override_reason=request.override_reason)
    return (
        replace(old, override_reason=request.override_reason or old.override_reason)
        if new.counts == old.counts
        else new
    )


def _new(known: Sequence[Definition], request: DefinitionRequest, *, contested: bool) -> Definition:
    resource = request.resource or (request.name if "/" in (request.name or "") else None)
    if not resource and request.place:
        raise InvalidInput(
            f"No definition has the id {request.id}. Mend it or, for a new one, give its resource as name."
        )
    if not resource or not request.mapping:
        advice = _namesakes(known, request)
        raise InvalidInput(
            f"The new definition {request.name or request.id} needs resource and mapping. Give both.{advice}"
        )
    name = request.name or (request.id if request.id and (contested or called(known, resource)) else resource)
    if "/" in name and name != resource:
        raise InvalidInput(f"A definition of {resource} cannot be called {name}. Use a name without '/'.")
    if holder := called(known, name):
        raise InvalidInput(f"The name {name} is taken by the definition {holder.id}. Rename or remove one of the two.")
    return Definition(request.id or _id_for(name, known), name, resource, request.mapping, request.override_reason)


def _id_for(name: str, known: Sequence[Definition]) -> str:
    """From the name, so that check mode tells the true id, and two runs that make one name meet at one record."""
    made = f"erd-{hashlib.sha256(name.lower().encode()).hexdigest()[:8]}"
    return _id_for(made, known) if called(known, made) else made
