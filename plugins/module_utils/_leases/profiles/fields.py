"""A cluster profile's fields, the same in a module's options and in ci-operator's file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import label_value, plain_name, secret_name, shown
from ..._input.fields import Fields, ListOf, Nested, Rule, texts
from ..._input.options import as_texts, read_options
from ..pools.model import lease_type
from .model import Caller, Konflux, Owner

_MOST_NAMES = 2000
_LONGEST_TEXT = 500
_SEPARATORS = re.compile(r"[,\s]+")


def names_by(rule: Callable[[str], str]) -> Nested:
    return Nested(partial(_names, rule))


def _names(rule: Callable[[str], str], data: Any) -> tuple[str, ...]:
    names = _SEPARATORS.split(data) if isinstance(data, str) else texts(data)
    if len(names) > _MOST_NAMES:
        raise InvalidInput(f"has {len(names):,} names, and may have {_MOST_NAMES:,}. Give fewer.")
    return tuple(dict.fromkeys(rule(name.strip()) for name in names if name.strip()))


def _line(text: str) -> str:
    if len(text) > _LONGEST_TEXT or not text.isprintable():
        raise InvalidInput(f"{shown(text)} is not allowed. Use one line of at most {_LONGEST_TEXT} characters.")
    return text


def _org_or_repo(text: str) -> str:
    if "/" in text:
        raise InvalidInput(f"{shown(text)} has a '/'. Name the organisation and its repositories apart.")
    return secret_name(text)


_KONFLUX = Fields(
    {"tenant": plain_name, "clusters": names_by(plain_name), "cluster_groups": names_by(plain_name)},
    required=("tenant",),
)
PROFILE_RULES: dict[str, Rule] = {
    "name": plain_name,
    "cluster_type": label_value,
    "lease_type": lease_type,
    "ip_pool_lease_type": lease_type,
    "secret": secret_name,
    "owners": ListOf(Fields({"org": _org_or_repo, "repos": names_by(_org_or_repo), "konflux": _KONFLUX})),
    "set_members": names_by(plain_name),
    "image_format": _line,
}
_CALLER = Fields(
    {"org": _org_or_repo, "repo": _org_or_repo, "tenant": plain_name, "cluster": plain_name}
    | dict.fromkeys(("branch", "variant", "test"), _line)
)


def read_profile_options(options: Mapping[str, Any]) -> dict[str, Any]:
    if options.get("owners"):
        options = {**options, "owners": _spelt_out(as_texts(options["owners"]))}
    values = read_options(Fields(PROFILE_RULES, required=("name",)), options)
    if problems := list(owner_problems(values)):
        raise InvalidInput("\n".join(problems))
    return with_owners(values)


def _spelt_out(owners: list[Any]) -> list[Any]:
    """`acme` is an organisation, and `acme/web` one of its repositories. Several of those become one owner."""
    items: list[Any] = []
    repos_of: dict[str, list[str]] = {}
    for owner in owners:
        if not isinstance(owner, str):
            items.append(owner)
            continue
        org, _, repo = map(str.strip, owner.partition("/"))
        if not (org and repo):
            items.append({"org": owner})
        elif org in repos_of:
            repos_of[org].append(repo)
        else:
            items.append({"org": org, "repos": repos_of.setdefault(org, [repo])})
    return items


def read_caller(options: Mapping[str, Any]) -> Caller | None:
    values = read_options(_CALLER, options)
    return Caller(**values) if values else None


def owner_problems(values: Mapping[str, Any]) -> Iterator[str]:
    owners = values.get("owners") or ()
    for index, owner in enumerate(owners):
        if ("org" in owner) == ("konflux" in owner):
            yield f"owners[{index}] must have either org or konflux. Give each an item of its own, starting with '- '."
        elif "konflux" in owner and "repos" in owner:
            yield f"owners[{index}] has repos, which go with an org and not with konflux. Remove them."
    names = Counter(
        f"the org {each['org']}" if "org" in each else f"the tenant {each['konflux']['tenant']}"
        for each in owners
        if "org" in each or "tenant" in each.get("konflux", ())
    )
    yield from (f"owners has {name} twice. Make one item of them." for name, count in names.items() if count > 1)


def with_owners(values: Mapping[str, Any]) -> dict[str, Any]:
    if not values.get("owners"):
        return dict(values)
    owners = (
        Owner(konflux=Konflux(**each["konflux"])) if "konflux" in each else Owner(**each) for each in values["owners"]
    )
    return {**values, "owners": tuple(owners)}
