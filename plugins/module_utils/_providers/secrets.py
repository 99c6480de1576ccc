"""Kubernetes Secrets, and the SSH private keys in them. No message here holds any part of a value."""

from __future__ import annotations

import base64
import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._base.errors import InvalidInput
from .._base.names import secret_name, shown
from .._input.ciphertext import problem_of
from .._input.files import read_text
from .._input.locations import Findings, Place
from .._input.manifests import lookup, read_manifests
from .._store.store import Store
from .stored_secrets import stored_secret

_PEM = re.compile(r"-----BEGIN ((?:[A-Z]+ )?PRIVATE KEY)-----(.+)-----END \1-----", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Secret:
    place: Place
    name: str
    encoded: dict[str, Any] = field(repr=False)
    plain: dict[str, Any] = field(repr=False)
    # What is wrong with it apart from its values.
    problems: tuple[str, ...] = ()


def read_secret(document: dict[str, Any], place: Place) -> Secret:
    """Nothing is checked yet: most Secrets among the files are none of our business."""
    encoded, plain = lookup(document, "data"), lookup(document, "stringData")
    name = lookup(document, "metadata", "name")
    problems = [
        f"{part} {problem_of(value) or 'must map keys to values.'}"
        for part, value in (("data", encoded), ("stringData", plain))
        if not isinstance(value, dict | None)
    ]
    if problem := problem_of(name):
        name, problems = "", [f"a Secret's name {problem}", *problems]
    elif not isinstance(name, str) or not name.strip():
        problems.insert(0, "a Secret has no metadata.name. Add one.")
    return Secret(
        place,
        name.strip() if isinstance(name, str) else "",
        encoded if isinstance(encoded, dict) else {},
        plain if isinstance(plain, dict) else {},
        tuple(problems),
    )


def read_secrets(file: str) -> dict[str, list[Secret]]:
    """The Secrets of one file, by name."""
    try:
        text = read_text(Path(file))
    except InvalidInput as error:
        raise InvalidInput(f"{file}: {error}") from None
    findings = Findings()
    secrets: dict[str, list[Secret]] = {}
    for place, kind, document in read_manifests(text, file, findings):
        if kind == "secret":
            secret = read_secret(document, place)
            secrets.setdefault(secret.name, []).append(secret)
    if findings.faults:
        raise InvalidInput("\n".join(findings.faults))
    return secrets


def private_key(namesakes: Sequence[Secret], key: str) -> str:
    """The key, as ssh takes it, from the one Secret that should be in `namesakes`."""
    secret = namesakes[-1]
    subject = f"Secret {shown(secret.name)}"
    if len(namesakes) > 1:
        raise InvalidInput(f"{subject} is also declared in {namesakes[0].place}. Rename or remove one.")
    if key not in secret.plain and key not in secret.encoded:
        raise InvalidInput(f"{subject} has no key {shown(key)}. Add it under data or stringData.")
    if problem := _not_the_secret(secret, key):
        raise InvalidInput(f"{subject}: {problem}")
    # As in Kubernetes, stringData wins.
    text = secret.plain[key] if key in secret.plain else _from_base64(secret.encoded[key])
    pem = _normalised(text) if isinstance(text, str) else None
    if not pem:
        raise InvalidInput(
            f"{subject} holds no private key in {shown(key)}. Put in the whole key file, "
            "from its BEGIN line to its END line: as it is under stringData, or in base64 under data."
        )
    return pem


def stored_private_key(store: Store, name: str, key: str) -> str:
    values = stored_secret(store, name, "an SSH login")
    return private_key([Secret(Place(store.backend.location), name, {}, values)], key)


def secret_values(secret: Secret, findings: Findings) -> dict[str, str]:
    """All that it holds. Bytes that are not UTF-8 are kept as surrogates, which write back as the same bytes."""
    values = {key: _from_base64(value or "") for key, value in secret.encoded.items()}
    values |= {key: value or "" for key, value in secret.plain.items()}
    unreadable = {key: problem for key in values if (problem := _not_the_secret(secret, key))}
    problems = [*secret.problems, *unreadable.values()]
    for name in filter(None, (secret.name, *values)):
        try:
            secret_name(name)
        except InvalidInput as error:
            problems.append(f"the name {error}")
    for key in (key for key, value in values.items() if not isinstance(value, str) and key not in unreadable):
        problem = "is not text. Quote it" if key in secret.plain else "is not base64. Put plain text under stringData"
        problems.append(f"the value of {shown(key)} {problem}.")
    findings.faults_of(secret.place, secret.name, problems)
    return {key: value for key, value in values.items() if isinstance(value, str)}


def given_values(data: Mapping[str, Any]) -> dict[str, str | None]:
    """The values of a module's option as text. YAML has already changed what was typed for a flag or a decimal."""
    for key, value in data.items():
        try:
            secret_name(key)
        except InvalidInput as error:
            raise InvalidInput(f"data: the key {error}") from None
        if isinstance(value, bool | float):
            raise InvalidInput(f"data: the value of {key} is not text. Quote it.")
    texts = {key: value if isinstance(value, str | None) else json.dumps(value) for key, value in data.items()}
    for key, text in texts.items():
        if problem := problem_of(text):
            raise InvalidInput(f"data: the value of {key} {problem}")
    return texts


def _not_the_secret(secret: Secret, key: str) -> str | None:
    value = secret.plain[key] if key in secret.plain else secret.encoded[key]
    problem = problem_of(value) or (key not in secret.plain and problem_of(_from_base64(value)))
    return f"the value of {shown(key)} {problem} Or give the plain value to fleet_secret." if problem else None


def _from_base64(value: Any) -> str | None:
    try:
        data = base64.b64decode("".join(value.split()), validate=True) if isinstance(value, str) else None
    except ValueError:
        return None
    return None if data is None else data.decode(errors="surrogateescape")


def _normalised(text: str) -> str | None:
    """ssh refuses a key with CRLF, indentation, folded lines or no final newline."""
    match = _PEM.search(text)
    if not match:
        return None
    label, content = match.groups()
    lines = [line.strip() for line in content.splitlines()]
    headers = [line for line in lines if ":" in line]
    body = "".join("".join(line for line in lines if ":" not in line).split())
    try:
        if not base64.b64decode(body, validate=True):
            return None
    except ValueError:
        return None
    inside = [*headers, *([""] if headers else []), *textwrap.wrap(body, 64)]
    return "\n".join([f"-----BEGIN {label}-----", *inside, f"-----END {label}-----", ""])
