"""The keys that lie in this machine's variables and files, for a discovery that nobody asked for by name.

A library's own search goes on to metadata addresses and login programs, and takes a second to import. So the keys
are read here, and handed to it as a stored secret's are, which leaves it nothing to search for.
"""

from __future__ import annotations

import configparser
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..._base.names import shown
from ..profiles.model import AWS, AZURE, GCP
from .contract import Account

_AWS_KEYS = ("aws_access_key_id", "aws_secret_access_key")
_AWS_VARIABLES = tuple(name.upper() for name in _AWS_KEYS)
_AWS_TOKENS = ("aws_session_token", "aws_security_token")
# boto3 prefers these to a profile's keys, which would then be another identity than later calls have.
_AWS_LOGINS = ("role_arn", "web_identity_token_file", "sso_", "login_session", "credential_process")
_GCP_KEY = "GOOGLE_APPLICATION_CREDENTIALS"
_AZURE_KEYS = ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET")


class NoKeysError(Exception):
    """Says what is missing. It quotes no file, whose every line may be a key."""


def with_keys(platform: str, account: Account) -> Account:
    try:
        return _FINDERS[platform](account)
    except RuntimeError:
        raise NoKeysError("There is no home folder to look in.") from None


def _require(variables: Sequence[str]) -> None:
    if unset := [name for name in variables if not os.environ.get(name)]:
        given = [name for name in variables if name not in unset]
        raise NoKeysError(f"Set {' and '.join(unset)}{f' beside {given[0]}' if given else ''}.")


def _aws(account: Account) -> Account:
    keys = {name: os.environ.get(name.upper(), "") for name in (*_AWS_KEYS, *_AWS_TOKENS)}
    if not account.name and keys[_AWS_KEYS[0]]:
        _require(_AWS_VARIABLES)
    else:
        name = account.name or os.environ.get("AWS_DEFAULT_PROFILE") or os.environ.get("AWS_PROFILE") or "default"
        config = _aws_section("AWS_CONFIG_FILE", "config", f"profile {name}", *(["default"] * (name == "default")))
        shared = _aws_section("AWS_SHARED_CREDENTIALS_FILE", "credentials", name)
        if any(key.startswith(_AWS_LOGINS) for key in (*config, *shared)):
            raise NoKeysError(f"The AWS profile {shown(name)} signs in with a login or a role.")
        if not account.name and os.environ.get("AWS_WEB_IDENTITY_TOKEN_FILE"):
            raise NoKeysError("AWS_WEB_IDENTITY_TOKEN_FILE signs in with a role.")
        keys = {key: (shared if _AWS_KEYS[0] in shared else config).get(key, "") for key in keys}
        if lacking := [key for key in _AWS_KEYS if not keys[key]]:
            unset = " and ".join(each for each in _AWS_VARIABLES if not os.environ.get(each))
            said = f"AWS's files have no {' and no '.join(lacking)} for the profile {shown(name)}"
            raise NoKeysError(f"{said}." if account.name else f"{said}. Add them there, or set {unset}.")
    return replace(account, credentials=keys)


def _aws_section(variable: str, file: str, *titles: str) -> Mapping[str, str]:
    parser = configparser.RawConfigParser()
    path = Path(os.path.expandvars(os.environ.get(variable, f"~/.aws/{file}"))).expanduser()
    try:
        parser.read(path, "utf-8")
    except (ValueError, configparser.Error):
        raise NoKeysError(f"{path} is not in the form of AWS's files. Mend it.") from None
    return next((parser[title] for title in titles if parser.has_section(title)), {})


def _gcp(account: Account) -> Account:
    folder = os.environ.get("CLOUDSDK_CONFIG") or Path.home() / ".config/gcloud"
    named = os.environ.get(_GCP_KEY, "")
    path = Path(named) if named else Path(folder, "application_default_credentials.json")
    # People also put the key itself into the variable.
    title = f"The file that {_GCP_KEY} names, {shown(named)}," if named else str(path)
    try:
        info = json.loads(text := path.read_text("utf-8"))
    except OSError as error:
        if not named and isinstance(error, FileNotFoundError):
            raise NoKeysError(f"Set {_GCP_KEY} to the file of a service account's key.") from None
        raise NoKeysError(f"{title} cannot be read: {error.strerror}.") from None
    except ValueError:
        raise NoKeysError(f"{title} is no JSON.") from None
    if not isinstance(info, dict) or info.get("type") != "service_account":
        raise NoKeysError(f"{title} holds no service account's key.")
    project = account.name or os.environ.get("GOOGLE_CLOUD_PROJECT") or os.environ.get("GCLOUD_PROJECT")
    return replace(account, name=project, credentials={"configs": text})


def _azure(account: Account) -> Account:
    _require(_AZURE_KEYS)
    keys = {name: os.environ.get(name, "") for name in _AZURE_KEYS}
    if host := os.environ.get("AZURE_AUTHORITY_HOST"):
        keys["AZURE_AUTHORITY_HOST"] = host if "://" in host else f"https://{host}"
    return replace(account, credentials=keys)


_FINDERS = {AWS: _aws, GCP: _gcp, AZURE: _azure}
PLATFORMS = tuple(_FINDERS)
