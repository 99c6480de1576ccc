"""Giving and revoking one holder's access to one cluster. The trail gets a grant before its token exists."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from ..._base.dig import dig
from ..._base.errors import FleetError, Refused
from ..._base.names import registered_name
from ..._base.polling import poll
from ..._capacity.records import stored_ledger
from ..._clusters import identity
from ..._clusters.access import accounts
from ..._clusters.access.purposes import MEMBER_ROLES
from ..._clusters.access.tokens import claims
from ..._kube.client import Client
from ..._kube.direct import Endpoint, connected
from ..._kube.expiry import payload_of
from ..._kube.objects import Difference, Manifest, converge, path_of
from ..._kube.tenancy import OURS, TENANT_LABEL
from ..._store.store import Kind, Store
from ..._store.wrapper import retrying
from . import rights
from .request import Request, end_of, is_date

ACCESS = Kind("access")
_USUAL_LIFETIME = "30d"
# For the clocks of the controller and the server.
_SLACK = timedelta(minutes=2)
_SECONDS = 10


@dataclass
class Granted:
    """`role` is None where the holder has no access afterwards. `token` is None if there is none, as in check mode."""

    role: str | None = None
    expires: str | None = None
    ssh_key: str | None = None
    # In words, the earlier access to a cluster that was passed over.
    stays: str | None = None
    # If there was nothing to revoke, those who do have access.
    holders: list[str] | None = None
    token: str | None = field(default=None, repr=False)
    differences: list[Difference] = field(default_factory=list)


def revoke(store: Store, admin: Client, name: str, cluster: str) -> Granted:
    differences = converge(admin, (), rights.on_cluster(admin, name), store.check_mode)
    record_name = f"{name}.{_name_in(store, admin, cluster)}"

    def forget() -> None:
        if record := store.get(ACCESS, record_name):
            store.remove(ACCESS, record)

    retrying(forget)
    return Granted(holders=None if differences else rights.holders(admin), differences=differences)


def grant(store: Store, admin: Client, ca_cert: str, request: Request, cluster: str, token: str | None) -> Granted:
    """`token` is the one that the holder's kubeconfig has. A cluster without the project is left as it is."""
    cluster = _name_in(store, admin, cluster)
    role = request.role or _member_role(store, admin, cluster, request.project or "")
    if not role:
        bound = (each for each in rights.on_cluster(admin, request.name) if each["kind"] == "ServiceAccount")
        names = [each["metadata"]["name"].split(".", 2)[2].replace(".", " ") for each in bound]
        return Granted(stays=", ".join(names) or None)
    record = store.get(ACCESS, f"{request.name}.{cluster}")
    earlier = record.body if record else {}
    lifetime, now = request.expires or earlier.get("lifetime", _USUAL_LIFETIME), datetime.now(UTC)
    end, account = end_of(lifetime, now), rights.account_of(request)
    found = accounts.find_account(admin, account)
    recorded = dig(found, "metadata", "annotations", rights.EXPIRES)
    # No token can be cut short, so they all end with their account.
    if found and not (recorded and datetime.fromisoformat(recorded) <= end + _SLACK):
        found = None
    is_kept = bool(found and token and _will_do(token, found, lifetime, end, now) and _is_accepted(admin, token))
    result = Granted(role, recorded if is_kept else _iso(end), request.ssh_key or earlier.get("ssh_key"))
    body = {"cluster": cluster, "holder": request.name, "role": role, "project": request.project}
    body |= {"lifetime": lifetime, "expires": result.expires, "ssh_key": result.ssh_key}
    store.write(ACCESS, f"{request.name}.{cluster}", record, {key: it for key, it in body.items() if it})

    wanted = [rights.service_account(request, result.expires or ""), *rights.bindings(request, role)]
    kept = {path_of(each) for each in wanted[0 if found else 1 :]}
    unwanted = [each for each in rights.on_cluster(admin, request.name) if path_of(each) not in kept]
    namespace = [each for each in accounts.manifests(account, ())[:1] if not admin.exists(path_of(each))]
    result.differences += converge(admin, (), unwanted, store.check_mode)
    result.differences += converge(admin, [*namespace, *wanted], (), store.check_mode)
    if is_kept:
        result.token = token
    else:
        result.differences.append((f"token of {request.name} for {cluster}", "", f"until {result.expires}\n"))
    if not store.check_mode:
        result.token = result.token or _issue(store, admin, account, end - now, result)
        _prove(Endpoint(admin.url, ca_cert, token=result.token), request.project)
    return result


def _name_in(store: Store, admin: Client, cluster: str) -> str:
    return identity.name_of(store, identity.read_identity(admin).uid) or registered_name(cluster)


def _member_role(store: Store, admin: Client, cluster: str, project: str) -> str | None:
    if not dig(admin.find(f"/api/v1/namespaces/{project}"), "metadata", "labels", TENANT_LABEL):
        return None
    if quota := stored_ledger(store, cluster).quotas.get(project):
        return quota.member_role
    # Another store grants it.
    inside = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{project}/rolebindings"
    return next((role for role in MEMBER_ROLES if admin.exists(f"{inside}/{OURS}-{role}")), "edit")


def _will_do(token: str, account: Manifest, lifetime: str, end: datetime, now: datetime) -> bool:
    """A token for a length of time is renewed once half of that has passed, so a scheduled run keeps it alive."""
    said = claims(token)
    if (
        not said.expires
        or dig(payload_of(token), "kubernetes.io", "serviceaccount", "uid") != account["metadata"]["uid"]
    ):
        return False
    if is_date(lifetime):
        return abs(said.expires - end) <= _SLACK
    return said.lifetime == round((end - now).total_seconds()) and said.expires - now > (end - now) / 2


def _is_accepted(admin: Client, token: str) -> bool:
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
    return bool(admin.create("/apis/authentication.k8s.io/v1/tokenreviews", review)["status"].get("authenticated"))


def _issue(store: Store, admin: Client, account: accounts.Account, lifetime: timedelta, granted: Granted) -> str:
    seconds = round(lifetime.total_seconds())
    token = accounts.request_token(admin, account, seconds)
    if (said := claims(token)).expires and said.lifetime != seconds:
        granted.expires = _iso(said.expires)
        store.warnings.append(f"The server has cut the token's life short: it ends at {granted.expires}.")
    return token


def _prove(endpoint: Endpoint, project: str | None) -> None:
    """A new binding reaches the authorizer a moment after it is written."""
    path = f"/api/v1/namespaces/{project}/pods" if project else "/api/v1/nodes"
    with connected(endpoint, _SECONDS) as client:

        def attempt() -> Any:
            try:
                client.get(path, limit=1)
            except FleetError as error:
                return error
            return None

        if error := poll(attempt, lambda error: error is None, _SECONDS, 0.2):
            raise Refused(f"The new login does not work. {error}")


def _iso(time: datetime) -> str:
    return time.isoformat(timespec="seconds")
