"""OpenStack's settings for an account: from clouds.yaml, OS_* variables or a stored secret."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import yaml
from keystoneauth1.exceptions import ClientException
from openstack.config import OpenStackConfig
from openstack.exceptions import ConfigException

from ...._base.errors import FleetError, InvalidInput, Refused
from ..contract import Account
from .errors import RetryingSession

_SYNONYMS = {
    "user_name": "username",
    "tenant_name": "project_name",
    "tenant_id": "project_id",
    "clouds_yaml": "clouds.yaml",
    "clouds.yml": "clouds.yaml",
}
_USER = ("username", "user_id")
_PROJECT = ("project_name", "project_id")
_APPLICATION = ("application_credential_id", "application_credential_name")
_WANTED = (
    "Give it the key clouds.yaml; or auth_url, username, password and project_name; "
    "or auth_url, application_credential_id and application_credential_secret."
)


def cloud_region(account: Account) -> Any:
    """The SDK's CloudRegion. Nothing has been sent yet."""
    try:
        config = _ambient() if account.credentials is None else _stored(account.credentials, account.name)
        name = _entry_name(config, account)
        entry = config.cloud_config["clouds"][name]
        if "identity" in account.endpoints:
            entry["auth"] = {**entry.get("auth", {}), "auth_url": account.endpoints["identity"]}
        # A fault in another entry is no concern of this account.
        config.cloud_config["clouds"] = {name: entry}
        # get_all may skip settings that it cannot load, where get_one says why.
        regions = config.get_all() or [config.get_one(name)]
    except FleetError:
        raise
    except Exception as error:
        # The SDK trips over malformed settings in many ways, and only its own errors are sure to quote no value.
        said = error if isinstance(error, ConfigException | ClientException) else type(error).__name__
        source = "clouds.yaml or the OS_* variables" if account.credentials is None else "the stored secret"
        raise InvalidInput(
            f"openstacksdk cannot use the settings in {source} ({said}). Compare them with the clouds.yaml that "
            "the cloud's dashboard offers."
        ) from None
    if len(regions) == 1:
        return regions[0]
    by_name = {region.region_name: region for region in regions}
    return by_name[region_named(account.region, list(by_name))]


def region_named(wanted: str, known: list[str]) -> str:
    matches = [name for name in known if name == wanted] or [name for name in known if name.lower() == wanted.lower()]
    if len(matches) != 1:
        raise InvalidInput(f"OpenStack has no region {wanted}. Set `region` to one of: {', '.join(sorted(known))}.")
    return matches[0]


def _entry_name(config: Any, account: Account) -> str:
    # With no settings at all, the SDK makes up an entry called `defaults`.
    names = [name for name, entry in config.cloud_config["clouds"].items() if entry != config.defaults]
    if not names:
        raise Refused(
            "There are no OpenStack credentials: no clouds.yaml that can be read, and no OS_* variables. "
            "Provide either, or name a stored secret in the profile's `credentials`."
        )
    name: str = account.name or config.default_cloud or (names[0] if len(names) == 1 else "")
    if name not in names:
        problem = f"has no entry {name}" if name else "has several entries"
        raise InvalidInput(
            f"clouds.yaml {problem}. Set the profile's `account` to one of: {', '.join(sorted(map(str, names)))}."
        )
    return name


def _ambient() -> Any:
    return OpenStackConfig(session_constructor=RetryingSession)


def _stored(secret: Mapping[str, str], name: str | None) -> Any:
    keys = {}
    for key, value in secret.items():
        plain = key.strip().lower().replace("-", "_").removeprefix("os_")
        if value.strip():
            keys[_SYNONYMS.get(plain, plain)] = value
    config = OpenStackConfig(load_yaml_config=False, load_envvars=False, session_constructor=RetryingSession)
    config.default_cloud = None
    if "clouds.yaml" in keys:
        config.cloud_config = {"clouds": _entries(keys["clouds.yaml"])}
    else:
        config.cloud_config = {"clouds": {name or "secret": _entry({k: v.strip() for k, v in keys.items()})}}
    return config


def _entries(text: str) -> dict[str, Any]:
    try:
        document = yaml.safe_load(text)
    except yaml.YAMLError as error:
        # PyYAML's message quotes the line, which may hold the password.
        mark = getattr(error, "problem_mark", None)
        where = f" near line {mark.line + 1}" if mark else ""
        raise InvalidInput(f"The stored secret's clouds.yaml is not valid YAML{where}. Store it again.") from None
    entries = document.get("clouds") if isinstance(document, dict) else None
    if not entries or not isinstance(entries, dict):
        raise InvalidInput("The stored secret's clouds.yaml has no entries under `clouds`. Store the whole file.")
    return {str(name): entry for name, entry in entries.items()}


def _entry(keys: Mapping[str, str]) -> dict[str, Any]:
    """Flat keys as an entry of clouds.yaml."""
    application = any(key.startswith("application_credential") for key in keys)
    # Keystone refuses an application credential that asks for a project.
    needs = [("auth_url",)] + (
        [_APPLICATION, ("application_credential_secret",)] if application else [_USER, ("password",), _PROJECT]
    )
    if application and "application_credential_name" in keys and "application_credential_id" not in keys:
        needs.append(_USER)
    if missing := [choices[0] for choices in needs if not any(key in keys for key in choices)]:
        raise InvalidInput(f"The stored secret for OpenStack lacks {', '.join(missing)}. {_WANTED}")
    auth = {key: keys[key] for choices in needs for key in choices if key in keys}
    for owner, named in (("user", "username"), ("project", "project_name")):
        if named in auth:
            prefixes = (f"{owner}_domain_", "domain_", "user_domain_")
            given = ((by, keys[prefix + by]) for prefix in prefixes for by in ("id", "name") if prefix + by in keys)
            by, domain = next(given, ("id", "default"))
            auth[f"{owner}_domain_{by}"] = domain
    options = {key: keys[key] for key in ("interface", "cacert", "insecure") if key in keys}
    return {"auth_type": "v3applicationcredential" if application else "password", "auth": auth, **options}
