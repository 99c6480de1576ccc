"""A cluster's image registry as the store keeps it.

Beside the settings, a record has `last_test`, `pull_secrets` (what each namespace had when it was last seen) and
`removing`, which stands until the last pull secret has gone. None of the three makes a run `changed`.
"""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._store.backends.contract import Content
from .._store.store import Kind

SETTINGS: Content = {
    **dict.fromkeys(("address", "username", "push_username", "ca_cert")),
    "plain_http": False,
    "test_connection": True,
    "namespaces": [],
}
FIELDS = ("cluster", *SETTINGS, "last_test", "pull_secrets", "removing")
# The name of each account's user among the settings, and of its password among the secrets.
PULL, PUSH = ("username", "password"), ("push_username", "push_password")


@dataclass(frozen=True)
class Account:
    username: str
    password: str = field(repr=False)

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode()


def account_of(body: Content, secrets: Mapping[str, str], which: tuple[str, str]) -> Account | None:
    user, password = which
    return Account(body[user], secrets[password]) if body.get(user) else None


def _summary(body: Content) -> Content:
    fingerprint = body["ca_cert"] and f"sha256:{hashlib.sha256(body['ca_cert'].encode()).hexdigest()[:16]}"
    return {name: body[name] for name in ("cluster", *SETTINGS)} | {"ca_cert": fingerprint}


REGISTRY = Kind("image-registry", _summary)
