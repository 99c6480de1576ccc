"""A token never gains a purpose: before an account gets one more, its tokens are ended and the store's is replaced."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from .._clusters import identity
from .._clusters.access import accounts
from .._clusters.access.purposes import purposes_from
from .._clusters.access.tokens import Claims, claims
from .._clusters.fields import Edit
from .._clusters.records import CLUSTER
from .._kube.client import Client
from .._kube.objects import Difference
from .._store.store import Store
from .registration import save_cluster

TOKEN_SECONDS = 90 * 86_400


@dataclass
class Granted:
    """`renewed` names the registered clusters that get a new token."""

    purposes: tuple[str, ...]
    differences: list[Difference] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    renewed: list[str] = field(default_factory=list)


def grant_purposes(
    admin: Client,
    account: accounts.Account,
    purposes: Collection[str],
    opened: Callable[[], AbstractContextManager[Store | None]],
    *,
    exclusive: bool,
    dry: bool,
) -> Granted:
    """Without `exclusive`, the account also keeps what it has. The store is opened only if tokens are to end."""
    held = accounts.held_purposes(admin, account)
    result = Granted(purposes_from({*purposes, *(() if exclusive else held)} or {"discovery"}))
    gained = ", ".join(purpose for purpose in result.purposes if purpose not in held)
    found = accounts.find_account(admin, account) if gained else None
    if found and not accounts.is_ours(account, found):
        result.warnings.append(
            f"The account {account} was made by someone else, so its tokens are not ended: all of them gain {gained}."
        )
    # With roles and no account, a run was killed before it had made the account again.
    elif gained and (found or held):
        with opened() as store:
            stored = _stored_tokens(store, admin, account) if store else {}
            result.renewed = list(stored)
            if not dry:
                accounts.end_tokens(admin, account, found)
            if store and not dry:
                for name, said in stored.items():
                    token = accounts.request_token(admin, account, said.lifetime or TOKEN_SECONDS)
                    save_cluster(store, name, Edit({}, {"token": token}))
        result.differences.append((f"tokens of {account}", "valid\n", "ended\n"))
        replaced = f"The store's, for {', '.join(stored)}, is replaced." if stored else "The store has none of them."
        result.warnings.append(f"Adding {gained} ends the earlier tokens of {account}. {replaced}")
    result.differences += accounts.grant(admin, account, result.purposes, dry=dry, exclusive=exclusive)
    return result


def _stored_tokens(store: Store, admin: Client, account: accounts.Account) -> dict[str, Claims]:
    """By the cluster's name. Without the master key this fails, and so before any token is ended."""
    uid = identity.read_identity(admin).uid
    records = [
        record
        for record in store.items(CLUSTER)
        # One whose login lacks discovery has never been identified.
        if (record.body["uid"] == uid if "uid" in record.body else record.body["api_url"] == admin.url)
    ]
    said = {record.name: claims(store.secrets(record).get("token", "")) for record in records}
    return {name: each for name, each in said.items() if each.account == account}
