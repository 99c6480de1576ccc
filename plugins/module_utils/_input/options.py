"""A module's options, read by the same rules as a file's fields."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, TypeVar

from .._base.errors import InvalidInput
from .ciphertext import first_problem
from .fields import Fields
from .yaml_documents import MAX_DEPTH

Value = TypeVar("Value")


def read_options(fields: Fields, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that `fields` knows. One that is given empty comes back as None, to clear what is stored."""
    given = {name: value for name, value in as_texts(options).items() if name in fields.names}
    cleared = {name: None for name, value in given.items() if not (value.strip() if isinstance(value, str) else value)}
    if problem := first_problem(given):
        raise InvalidInput(problem)
    problems: list[str] = []
    values = fields.read(given | cleared, problems)
    if problems:
        raise InvalidInput("\n".join(problems))
    return cleared | values


def read_option(options: Mapping[str, Any], name: str, rule: Callable[[str], Value]) -> Value:
    try:
        return rule(str(options[name]).strip())
    except InvalidInput as error:
        raise InvalidInput(f"{name} {error}") from None


def check_positive(options: Mapping[str, Any], *names: str) -> None:
    for name in names:
        if options[name] < 1:
            raise InvalidInput(f"{name} is {options[name]}. Give 1 or more.")


def read_filter(options: Mapping[str, Any], name: str) -> str | None:
    """A name to search for. Stored names are in lower case."""
    return str(options.get(name, "")).strip().lower() or None


def matches(options: Mapping[str, Any], fields: Mapping[str, Any]) -> bool:
    """Whether each option that names one of the fields has that field's value, in any letter case."""
    return all(read_filter(options, name) in (None, str(fields[name]).lower()) for name in options if name in fields)


def as_texts(value: Any, depth: int = 0) -> Any:
    """Undo YAML's guesses at types, since it is the field that decides what is a number."""
    if depth > MAX_DEPTH:
        raise InvalidInput(f"An option is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    if isinstance(value, Mapping):
        return {str(key): as_texts(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [as_texts(item, depth + 1) for item in value]
    if isinstance(value, float):
        return format(Decimal(repr(round(value, 12))), "f")
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)
