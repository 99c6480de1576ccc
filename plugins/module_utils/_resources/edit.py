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
from .fields import Wish
from .records import DEFINITION, called, clusters_by_id, definition_body, definition_from


def save_definitions(store: Store, wishes: Sequence[Wish]) -> list[Definition]:
    """All are checked before any is written."""

    def attempt() -> list[Definition]:
        records, findings = {record.name: record for record in store.items(DEFINITION)}, Findings()
        stored = list(map(definition_from, records.values()))
        planned = plan_definitions(stored, wishes, findings)
        findings.raise_faults()
        check_grants(store, planned)
        for each in planned:
            store.write(DEFINITION, each.id, records.get(each.id), definition_body(each))
        _warn_of_namesakes(store, stored, wishes, "this makes another, which is attached to no cluster")
        return planned

    return retrying(attempt) if wishes else []


def check_grants(store: Store, planned: Sequence[Definition]) -> None:
    if planned:
        # It brings the Kubernetes client along, which would double the start of every fleet_apply.
        from .grants import check_mappings

        check_mappings(store, planned)


def remove_definitions(store: Store, wishes: Sequence[Wish]) -> None:
    def refuse_if_attached(definition: Definition) -> None:
        remedy = "Take it out of their extended_resources first, with the module cluster."
        refuse_if_any(clusters_by_id(store).get(definition.id, ()), f"The definition {definition.name}", remedy)

    def attempt() -> None:
        records = {record.name: record for record in store.items(DEFINITION)}
        stored = list(map(definition_from, records.values()))
        for each in {found.id: found for wish in wishes if (found := _meant(stored, wish))}.values():
            store.remove(DEFINITION, records[each.id], partial(refuse_if_attached, each))
        _warn_of_namesakes(store, stored, wishes, "none is removed for it")

    if wishes:
        retrying(attempt)


def plan_definitions(stored: Sequence[Definition], wishes: Sequence[Wish], findings: Findings) -> list[Definition]:
    known = {each.id: each for each in stored}
    planned: dict[str, Definition] = {}
    # Where several could be called by one resource's name, those with an id go by that.
    claims = Counter(resource for _, resource in {(wish.id, wish.resource) for wish in wishes if not wish.name})
    for wish in wishes:
        others = list(known.values())
        try:
            old = _meant(others, wish)
            new = _edited(old, wish) if old else _new(others, wish, contested=claims[wish.resource] > 1)
            if planned.setdefault(new.id, new) != new:
                raise InvalidInput(f"The definition {new.name} is given twice, with two mappings. Keep one.")
            known[new.id] = new
        except InvalidInput as error:
            findings.faults.append(f"{wish.place}: {error}" if wish.place else str(error))
    return list(planned.values())


def definition_views(store: Store, definitions: Sequence[Definition]) -> list[dict[str, Any]]:
    clusters = clusters_by_id(store)
    return [{"id": each.id, **definition_body(each), "clusters": clusters.get(each.id, [])} for each in definitions]


def _meant(known: Sequence[Definition], wish: Wish) -> Definition | None:
    return called(known, wish.id or wish.name or wish.resource or "")


def _namesakes(known: Sequence[Definition], wish: Wish) -> str:
    """Advice for a wish that calls a definition by its resource, where that has another name."""
    asked = (wish.id or wish.name or wish.resource or "").lower()
    names = " or ".join(sorted(f"{each.name} ({each.id})" for each in known if each.resource.lower() == asked))
    return f" If you mean {names}, which has that resource, give its name or id." if names else ""


def _warn_of_namesakes(store: Store, stored: Sequence[Definition], wishes: Sequence[Wish], effect: str) -> None:
    for wish in wishes:
        if not _meant(stored, wish) and (advice := _namesakes(stored, wish)):
            store.warnings.append(f"No definition is called {wish.name or wish.resource}, so {effect}.{advice}")


def _edited(old: Definition, wish: Wish) -> Definition:
    if wish.resource not in (None, old.resource):
        raise InvalidInput(
            f"The definition {old.name} is of {old.resource}, and that cannot change. "
            f"Make another one for {wish.resource}."
        )
    # A reason holds for the mapping that it was given with.
    new = replace(old, mapping=wish.mapping or old.mapping, override_reason=wish.override_reason)
    return (
        replace(old, override_reason=wish.override_reason or old.override_reason) if new.counts == old.counts else new
    )


def _new(known: Sequence[Definition], wish: Wish, *, contested: bool) -> Definition:
    resource = wish.resource or (wish.name if "/" in (wish.name or "") else None)
    if not resource and wish.place:
        raise InvalidInput(f"No definition has the id {wish.id}. Mend it or, for a new one, give its resource as name.")
    if not resource or not wish.mapping:
        advice = _namesakes(known, wish)
        raise InvalidInput(f"The new definition {wish.name or wish.id} needs resource and mapping. Give both.{advice}")
    name = wish.name or (wish.id if wish.id and (contested or called(known, resource)) else resource)
    if "/" in name and name != resource:
        raise InvalidInput(f"A definition of {resource} cannot be called {name}. Use a name without '/'.")
    if holder := called(known, name):
        raise InvalidInput(f"The name {name} is taken by the definition {holder.id}. Rename or remove one of the two.")
    return Definition(wish.id or _id_for(name, known), name, resource, wish.mapping, wish.override_reason)


def _id_for(name: str, known: Sequence[Definition]) -> str:
    """From the name, so that check mode tells the true id, and two runs that make one name meet at one record."""
    made = f"erd-{hashlib.sha256(name.lower().encode()).hexdigest()[:8]}"
    return _id_for(made, known) if called(known, made) else made
