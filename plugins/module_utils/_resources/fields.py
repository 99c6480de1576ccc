"""Extended resource definitions, from a module's options and from Ocean's JSON, and back to that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .._base.errors import InvalidInput
from .._base.names import folded, plain_name, shown
from .._input.fields import Fields, Nested
from .._input.locations import Findings, Place
from .._input.manifests import PREFIX, lookup
from .._input.options import as_texts, read_option
from .definitions import ANY_TYPE, Definition, type_key, whole_count
from .names import resource_name

_BODY = "extendedResourceDefinition"
# Ocean's `name` is the resource's, so ours goes beside the body.
_OUR_NAME = f"{PREFIX}name"
_ID = re.compile(r"erd-[a-z0-9]{1,59}")
_MOST_TYPES, _LONGEST_TYPE = 10_000, 253


@dataclass(frozen=True)
class DefinitionRequest:
    """A definition as it was asked for. None stands for "not said"."""

    id: str | None = None
    name: str | None = None
    resource: str | None = None
    mapping: Mapping[str, str] | None = None
    place: Place | None = None
    override_reason: str | None = None


def definition_name(text: str) -> str:
    """A plain name, or that of a resource."""
    return resource_name(text) if "/" in text else plain_name(text)


def read_request(options: Mapping[str, Any]) -> DefinitionRequest:
    name = read_option(options, "name", definition_name)
    resource = read_option(options, "resource", resource_name) if options.get("resource") else None
    try:
        mapping = _mapping(as_texts(options["mapping"])) if "mapping" in options else None
    except InvalidInput as error:
        raise InvalidInput(f"mapping {error}") from None
    id_, called = (name, None) if _ID.fullmatch(name) else (None, name)
    return DefinitionRequest(
        id_, called, resource, mapping, override_reason=options.get("override_reason", "").strip() or None
    )


def ocean_items(document: Any) -> list[Any] | None:
    """The definitions in a request's body or in an answer, whole or unwrapped. None if it is something else."""
    if isinstance(document, dict) and folded(_BODY) in map(folded, document):
        return [lookup(document, _BODY)]
    answer = lookup(document, "response") or document
    items = lookup(answer, "items")
    if isinstance(items, list):
        labelled = folded(str(lookup(answer, "kind"))).endswith(folded(_BODY))
        return items if labelled or any(map(_looks_like_one, items)) else None
    return [document] if _looks_like_one(document) else None


def read_ocean(document: Any, items: list[Any], place: Place, findings: Findings) -> Iterator[DefinitionRequest]:
    for number, item in enumerate(items, 1):
        problems: list[str] = []
        values = _OCEAN.read(item, problems, f"{_BODY}.")
        if not problems and not values.keys() & {"name", "id"}:
            problems.append(f"{_BODY}.name is missing. Add it, or the id of a stored definition.")
        ours = _BESIDE.read({_OUR_NAME: lookup(document, _OUR_NAME)}, problems).get(_OUR_NAME)
        at = Place(place.file, f"{place.part}, item {number}".removeprefix(", ")) if len(items) > 1 else place
        findings.faults_of(at, "", problems)
        if not problems:
            yield DefinitionRequest(values.get("id"), ours, values.get("name"), values["mapping"], at)


def ocean_document(definition: Definition) -> dict[str, Any]:
    body = {"id": definition.id, "name": definition.resource, "mapping": dict(definition.mapping)}
    return {_BODY: body, **({} if definition.name == definition.resource else {_OUR_NAME: definition.name})}


def _looks_like_one(item: Any) -> bool:
    named = "/" in str(lookup(item, "name")) or str(lookup(item, "id")).lower().startswith("erd-")
    return named and lookup(item, "mapping") is not None and not lookup(item, "kind")


def _id(text: str) -> str:
    if not _ID.fullmatch(text.lower()):
        raise InvalidInput(f"{shown(text)} is not an id. One reads like erd-123abc, and may be left out.")
    return text.lower()


def _mapping(data: Any) -> dict[str, str]:
    if not isinstance(data, dict) or not data:
        raise InvalidInput('must give instance types their counts, as in {c5.large: 3, "*": 1}.')
    if len(data) > _MOST_TYPES:
        raise InvalidInput(f"has {len(data):,} instance types, and may have {_MOST_TYPES:,}. Use '*' for the usual.")
    mapping: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for spelling, value in data.items():
        name, key = spelling.strip(), type_key(spelling)
        if not key or len(name) > _LONGEST_TYPE or not name.isprintable() or (ANY_TYPE in name and name != ANY_TYPE):
            raise InvalidInput(f"has {shown(name)}, which is no instance type. Name each in full, or '*' for the rest.")
        if key in spellings:
            raise InvalidInput(f"has {shown(spellings[key])} and {shown(name)}, which are one type. Keep one.")
        if not isinstance(value, str):
            raise InvalidInput(f"must give {shown(name)} one count. Write 0 for none.")
        try:
            whole_count(value.strip())
        except InvalidInput as error:
            raise InvalidInput(f"has {shown(name)}, whose count {error}") from None
        mapping[name], spellings[key] = value.strip(), name
    return mapping


_OCEAN = Fields(
    {"name": resource_name, "mapping": Nested(_mapping), "id": _id, "createdAt": None, "updatedAt": None},
    required=("mapping",),
)
_BESIDE = Fields({_OUR_NAME: definition_name})
