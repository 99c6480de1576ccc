"""Which Azure cloud, subscription and service principal a profile stands for."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ...._base.errors import InvalidInput
from ..contract import Account

_ENDPOINTS = ("management", "login", "prices")
# Spelt without case, punctuation or a prefix of AZURE_ or ARM_: the SDK's, the CLI's, Ansible's and Terraform's.
_SPELLINGS = {
    "tenant_id": ("tenantid", "tenant"),
    "client_id": ("clientid", "client", "appid"),
    "client_secret": ("clientsecret", "secret", "password"),
    "subscription_id": ("subscriptionid", "subscription"),
    "login": ("activedirectoryendpointurl", "authorityhost"),
    "management": ("resourcemanagerendpointurl",),
}
_PRINCIPAL = ("tenant_id", "client_id", "client_secret")
_WANTED = (
    "Give it the keys tenant_id, client_id and client_secret, "
    "or the key configs with the JSON that `az ad sp create-for-rbac --json-auth` prints."
)


@dataclass(frozen=True)
class Access:
    """`principal` is empty where the SDK is to find the credentials. `endpoints` holds only those that were named."""

    subscription: str
    endpoints: Mapping[str, str]
    principal: Mapping[str, str] = field(repr=False)


def access(account: Account) -> Access:
    stored = {} if account.credentials is None else _stored(account.credentials)
    endpoints = {name: stored[name] for name in _ENDPOINTS if name in stored} | dict(account.endpoints)
    for name, url in endpoints.items():
        if name not in _ENDPOINTS or not re.fullmatch(r"https://[\w.:\[\]-]+(/\S*)?", url):
            raise InvalidInput(
                f"Azure's endpoints are {', '.join(_ENDPOINTS)}, each an https URL with no login. "
                f"Mend {name} in the profile or its secret."
            )
    subscription = account.name or stored.get("subscription_id") or os.environ.get("AZURE_SUBSCRIPTION_ID", "").strip()
    if not re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", subscription):
        raise InvalidInput(
            "Azure needs a subscription's ID, which is a GUID and not its name. "
            "Give it as the profile's account, the secret's subscription_id, or AZURE_SUBSCRIPTION_ID."
        )
    return Access(
        subscription,
        {name: url.rstrip("/") for name, url in endpoints.items()},
        {name: stored[name] for name in _PRINCIPAL if name in stored},
    )


def _stored(secret: Mapping[str, str]) -> dict[str, str]:
    keys = _plain(secret)
    if "configs" in keys:
        try:
            keys = _plain(json.loads(keys["configs"])) | keys
        except (AttributeError, ValueError):
            raise InvalidInput(f"The Azure secret's configs is not a JSON object. {_WANTED}") from None
    found = {name: keys[spelling] for name, known in _SPELLINGS.items() for spelling in known[::-1] if spelling in keys}
    if missing := [name for name in _PRINCIPAL if name not in found]:
        raise InvalidInput(f"The Azure secret has no {', '.join(missing)}. {_WANTED}")
    if not re.fullmatch(r"[A-Za-z0-9.-]+", found["tenant_id"]):
        raise InvalidInput("The Azure secret's tenant_id is neither a GUID nor a domain name. Mend it.")
    return found


def _plain(keys: Mapping[str, object]) -> dict[str, str]:
    return {
        re.sub(r"^(azure|arm)_|[^a-z]", "", name.strip().lower()): value.strip()
        for name, value in keys.items()
        if isinstance(value, str) and value.strip()
    }
