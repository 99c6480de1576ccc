"""A service account with the rights of some purposes and no more, and its tokens."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from ..._base import quantities
from ..._base.errors import InvalidInput
from ..._base.names import is_node_name, shown
from ..._kube.client import Client
from ..._kube.objects import Difference, Manifest, converge, path_of
from ..._kube.tenancy import POD_SECURITY_LABEL
from . import policies
from .fence import fence
from .purposes import PURPOSES, Rule

_PROJECTS = "projects"
_RBAC = "rbac.authorization.k8s.io"
# The API's own limits.
_SHORTEST_LIFETIME, _LONGEST_LIFETIME = 600, 1 << 32
# The API server goes on accepting a token for 10 s after it last checked it.
_ACCEPTED_SECONDS = 12
_KEPT_METADATA, _KEPT = ("labels", "annotations"), ("imagePullSecrets", "automountServiceAccountToken")
_USERNAME = re.compile(r"system:serviceaccount:([a-z0-9][a-z0-9-]*):([a-z0-9][a-z0-9.-]*)")


@dataclass(frozen=True)
class Account:
    namespace: str = "accelfleet-system"
    name: str = "accelfleet"

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def account_of(username: object) -> Account | None:
    """The service account that Kubernetes knows by this user name, if it is one's."""
    match = _USERNAME.fullmatch(username) if isinstance(username, str) else None
    return Account(match[1], match[2]) if match else None


def account_name(text: str) -> str:
    """The rule for both parts of an account."""
    if "." in text or not is_node_name(text):
        raise InvalidInput(
            f"{shown(text)} is not allowed. "
            "Use at most 63 lower-case letters, digits and '-', with a letter or digit at each end."
        )
    return text


def token_lifetime(text: str) -> int:
    seconds = quantities.seconds(text)
    if not _SHORTEST_LIFETIME <= seconds <= _LONGEST_LIFETIME:
        raise InvalidInput(
            f"{shown(text)} is not from 10 minutes to 136 years, as Kubernetes requires. Try 24h or 90d."
        )
    return seconds


def manifests(account: Account, purposes: Iterable[str]) -> list[Manifest]:
    """In the order to apply them."""
    purposes = list(purposes)
    guards = [*policies.holding(), *_fence(account, purposes)] if _PROJECTS in purposes else []
    return [_namespace(account), _service_account(account), *guards, *_roles(account, purposes)]


def grant(
    client: Client, account: Account, purposes: Iterable[str], *, dry: bool, exclusive: bool = True
) -> list[Difference]:
    """With `exclusive`, other purposes are taken away. When all is in place, it only reads."""
    purposes, own = list(purposes), (_namespace(account), _service_account(account))
    found = {path_of(each): each for each in _roles_on_cluster(client, account)}
    had = {purpose for purpose in PURPOSES if path_of(_role_and_binding(account, purpose)[0]) in found}
    held = {*purposes, *(() if exclusive else had)}
    # Before the rights that they limit.
    differences = _guard(client, account, held, dry=dry) if _PROJECTS in held else []
    # A namespace or an account that exists may be someone else's, so it is used as it is.
    wanted: list[Manifest] = [each for each in own if not client.exists(path_of(each))]
    wanted += [each for each in _roles(account, purposes) if not _grants_the_same(each, found.pop(path_of(each), {}))]
    unwanted = [*found.values(), *(_fence(account, ()) if _PROJECTS in had - held else ())] if exclusive else []
    return differences + converge(client, wanted, unwanted, dry)


def _guard(client: Client, account: Account, purposes: Collection[str], *, dry: bool) -> list[Difference]:
    """The account may only read the policies: one that could write them could lift its own fence."""
    served = policies.served(client)
    wanted = [*policies.wanted_on(served), *(_fence(account, purposes) if served.holding else ())]
    return policies.install(client, policies.outdated(client, wanted), dry=dry)


def revoke(client: Client, account: Account, *, dry: bool) -> list[Difference]:
    """Deleting the account ends all its tokens. One that we did not make only loses our roles."""
    unwanted = _roles_on_cluster(client, account)
    if (found := find_account(client, account)) and is_ours(account, found):
        unwanted.append(found)
    # The other policies stay, for the projects that they hold.
    return converge(client, (), [*unwanted, *_fence(account, ())], dry)


def held_purposes(client: Client, account: Account) -> set[str]:
    found = {path_of(each): each for each in _roles_on_cluster(client, account)}
    pairs = {purpose: _role_and_binding(account, purpose) for purpose in PURPOSES}
    return {
        purpose
        for purpose, (role, binding) in pairs.items()
        if path_of(role) in found and binding["subjects"][0] in found.get(path_of(binding), {}).get("subjects", ())
    }


def find_account(client: Client, account: Account) -> Manifest | None:
    found: Manifest | None = client.find(path_of(_service_account(account)))
    return found


def is_ours(account: Account, found: Manifest) -> bool:
    return bool(_labels(account).items() <= found["metadata"].get("labels", {}).items())


def end_tokens(client: Client, account: Account, found: Manifest | None) -> None:
    """A token names its account's UID, so the account is made anew, with what others had put on it."""
    manifest = _service_account(account)
    if found:
        client.delete_version(path_of(found), found["metadata"]["resourceVersion"])
        manifest["metadata"] |= {key: value for key, value in found["metadata"].items() if key in _KEPT_METADATA}
        manifest |= {key: value for key, value in found.items() if key in _KEPT}
    # With no account in the meantime, or a token that is still accepted could renew itself.
    time.sleep(_ACCEPTED_SECONDS)
    namespace = [] if client.exists(path_of(_namespace(account))) else [_namespace(account)]
    converge(client, [*namespace, manifest], (), dry=False)


def request_token(client: Client, account: Account, seconds: int) -> str:
    """The server may shorten its life: the token itself tells."""
    request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {"expirationSeconds": seconds}}
    return str(client.create(f"{path_of(_service_account(account))}/token", request)["status"]["token"])


def token_command(account: Account, seconds: int) -> str:
    return f"kubectl create token {account.name} --namespace {account.namespace} --duration {seconds}s"


def _roles_on_cluster(client: Client, account: Account) -> list[Manifest]:
    """Bindings first, which is the order to delete them in."""
    selector = ",".join(f"{key}={value}" for key, value in _labels(account).items())
    within = f"/namespaces/{account.namespace}"
    scopes = {"ClusterRoleBinding": "", "RoleBinding": within, "ClusterRole": "", "Role": within}
    return [
        {**each, "apiVersion": f"{_RBAC}/v1", "kind": kind}
        for kind, scope in scopes.items()
        for each in client.items(f"/apis/{_RBAC}/v1{scope}/{kind.lower()}s", labelSelector=selector)
        # Someone's copy of a role has our labels too.
        if each["metadata"]["name"].startswith(_role_prefix(account))
    ]


def _grants_the_same(wanted: Manifest, found: Manifest) -> bool:
    return all(wanted.get(key) == found.get(key) for key in ("rules", "roleRef", "subjects"))


def _namespace(account: Account) -> dict[str, Any]:
    # Any other may be there already, with pods of its own.
    level = {"labels": {POD_SECURITY_LABEL: "baseline"}} if account.namespace == Account.namespace else {}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": account.namespace, **level}}


def _service_account(account: Account) -> dict[str, Any]:
    metadata = {"name": account.name, "namespace": account.namespace, "labels": _labels(account)}
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata, "automountServiceAccountToken": False}


def _fence(account: Account, purposes: Collection[str]) -> list[Manifest]:
    return fence(account.namespace, account.name, purposes)


def _roles(account: Account, purposes: Iterable[str]) -> list[Manifest]:
    return [each for purpose in purposes for each in _role_and_binding(account, purpose)]


def _role_and_binding(account: Account, purpose: str) -> list[dict[str, Any]]:
    own = PURPOSES[purpose].on_own_account
    kind, scope = ("Role", {"namespace": account.namespace}) if own else ("ClusterRole", {})
    name = _role_prefix(account) + purpose.replace("_", "-")

    def manifest(kind: str, **body: Any) -> dict[str, Any]:
        metadata = {"name": name, **scope, "labels": _labels(account)}
        return {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata, **body}

    rules = [_policy_rule(rule, (account.name,) if own else rule.names) for rule in PURPOSES[purpose].rules]
    subject = {"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace}
    return [
        manifest(kind, rules=rules),
        manifest(f"{kind}Binding", roleRef={"apiGroup": _RBAC, "kind": kind, "name": name}, subjects=[subject]),
    ]


def _policy_rule(rule: Rule, names: tuple[str, ...]) -> dict[str, list[str]]:
    limit = {"resourceNames": list(names)} if names else {}
    return {"apiGroups": [rule.group], "resources": list(rule.resources), "verbs": list(rule.verbs), **limit}


def _role_prefix(account: Account) -> str:
    # Neither a namespace nor a name can hold a colon, so two accounts never share a role.
    return f"accelfleet:{account.namespace}:{account.name}:"


def _labels(account: Account) -> dict[str, str]:
    return {
        "app.kubernetes.io/managed-by": "accelfleet",
        "accelfleet.io/account-namespace": account.namespace,
        "accelfleet.io/account": account.name,
    }
