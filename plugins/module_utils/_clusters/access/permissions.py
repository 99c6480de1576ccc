"""What a login may do, as the API server itself says, whoever granted it and with whichever authorizer."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypedDict

from ..._base.errors import FleetError
from ..._kube.client import Client
from .accounts import Account, account_of
from .purposes import PURPOSES, Purpose, Rule
from .tokens import claims

_THREADS = 4


@dataclass(frozen=True)
class _Right:
    """An empty name or namespace stands for all."""

    verb: str
    resource: str
    group: str
    name: str
    namespace: str

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}{self.group and f'.{self.group}'}{self.name and f' named {self.name}'}"


class Permission(TypedDict):
    granted: bool
    missing: list[str]
    consequence: str
    optional: bool


def permissions(client: Client, account: Account | None = None) -> dict[str, Permission]:
    """By purpose. `account` is the login's own, for a server too old to tell it (before Kubernetes 1.28)."""
    account = account or _own_account(client)
    needs = {name: dict(_rights(purpose, account)) for name, purpose in PURPOSES.items()}
    # With no account there is nothing to ask: only a service account's token can be renewed.
    asked = {right for name in needs if account or not PURPOSES[name].on_own_account for right in needs[name]}
    with ThreadPoolExecutor(_THREADS) as threads:
        answers = threads.map(lambda right: _is_allowed(client, right), asked)
        allowed = {right for right, answer in zip(asked, answers, strict=True) if answer}
    groups = {rule.group for purpose in PURPOSES.values() for rule in purpose.rules if rule.only_if_served}
    unserved = {group for group in groups if not client.exists(f"/apis/{group}")}
    return {
        name: _verdict(
            PURPOSES[name],
            {right: rule for right, rule in rights.items() if right not in allowed and rule.group not in unserved},
        )
        for name, rights in needs.items()
    }


def lacks(client: Client, purpose: str, *, apart_from: Collection[str] = ()) -> bool:
    """`apart_from` names resources that the caller can do without."""
    needed = (right for right, rule in _rights(PURPOSES[purpose], None) if not rule.dispensable)
    rights = (right for right in needed if right.resource not in apart_from)
    return not all(_is_allowed(client, right) for right in rights)


def may_renew(client: Client, token: str | None) -> bool:
    """Whether the client, which logs in with that token, can get a successor for it."""
    said = claims(token or "")
    if not (said.account and said.issued and said.expires):
        return False
    return all(_is_allowed(client, right) for right, _ in _rights(PURPOSES["renewal"], said.account))


def _rights(purpose: Purpose, account: Account | None) -> Iterator[tuple[_Right, Rule]]:
    for rule in purpose.rules:
        names, namespace = rule.names or ("",), ""
        if account and purpose.on_own_account:
            names, namespace = (account.name,), account.namespace
        for resource in rule.resources:
            yield from (
                (_Right(verb, resource, rule.group, name, namespace), rule) for name in names for verb in rule.verbs
            )


def _verdict(purpose: Purpose, missing: dict[_Right, Rule]) -> Permission:
    consequences = dict.fromkeys(rule.consequence or purpose.consequence for rule in missing.values())
    return {
        "granted": not missing,
        "missing": [str(right) for right in missing],
        "consequence": " ".join(consequences),
        "optional": purpose.optional,
    }


def _is_allowed(client: Client, right: _Right) -> bool:
    resource, _, subresource = right.resource.partition("/")
    attributes = {**vars(right), "resource": resource, "subresource": subresource}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": attributes},
    }
    answer = client.create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
    return answer.get("status", {}).get("allowed") is True


def _own_account(client: Client) -> Account | None:
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    try:
        answer = client.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
    except FleetError as error:
        if error.details.get("http_status") in (403, 404):
            return None
        raise
    return account_of(answer.get("status", {}).get("userInfo", {}).get("username"))
