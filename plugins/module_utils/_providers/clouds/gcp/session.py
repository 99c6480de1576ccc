"""A session with Google's APIs: credentials, retries, paging, and failures that say how to mend them."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import google.auth
import httplib2
import requests
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.requests import AuthorizedSession
from google.oauth2 import service_account
from googleapiclient import discovery
from googleapiclient.errors import Error as ApiClientError
from googleapiclient.errors import HttpError

from ...._base.errors import FleetError, InvalidInput, NotFound, Refused, Unreachable
from ..contract import Account

_RETRIES = 5
_TIMEOUT_SECONDS = 60
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_SERVICES = {"compute": ("compute", "/compute/v1/"), "billing": ("cloudbilling", "/")}
_TRY_AGAIN = "Check the network and the profile's endpoints, or try again later."


class Session:
    def __init__(self, account: Account) -> None:
        for name, url in account.endpoints.items():
            if name not in _SERVICES or not re.fullmatch(r"https?://[^@\s]+", url):
                raise InvalidInput(f"GCP's endpoints are compute and billing, each a URL with no login. Mend {name}.")
        credentials, project = _ambient() if account.credentials is None else _stored(account.credentials)
        self.project = account.name or project
        if not self.project:
            raise InvalidInput("The GCP credentials name no project. Set the profile's account to the project's ID.")
        if not re.fullmatch(r"[a-z0-9][-a-z0-9.:]*", self.project):
            raise InvalidInput(f"{self.project!r} is not a GCP project ID. Set the profile's account to the ID.")
        self._endpoints = account.endpoints
        self._http = _Http(credentials)

    def service(self, endpoint: str) -> Any:
        name, path = _SERVICES[endpoint]
        root = self._endpoints.get(endpoint)
        options = {"api_endpoint": root.rstrip("/") + path} if root else None
        return discovery.build(
            name, "v1", http=self._http, client_options=options, static_discovery=True, cache_discovery=False
        )

    def close(self) -> None:
        self._http.close()


class _Http:
    """Stands in for httplib2, which goes past https_proxy without a word unless PySocks is installed."""

    def __init__(self, credentials: Any) -> None:
        self.credentials = credentials
        self._session = AuthorizedSession(credentials)

    def request(self, uri: str, method: str, body: Any = None, headers: Any = None) -> tuple[Any, bytes]:
        try:
            reply = self._session.request(method, uri, data=body, headers=headers, timeout=_TIMEOUT_SECONDS)
        except (requests.RequestException, TransportError) as error:
            # The client retries this kind.
            raise ConnectionError(str(error)) from None
        return httplib2.Response({"status": reply.status_code}), reply.content

    def close(self) -> None:
        self._session.close()


def execute(request: Any) -> Any:
    return request.execute(num_retries=_RETRIES)


def pages(resource: Any, **arguments: Any) -> Iterator[Any]:
    tokens = set()
    request = resource.list(**arguments)
    while request is not None:
        page = execute(request)
        if page.get("nextPageToken") in tokens:
            raise ValueError("a page token came twice")
        tokens.add(page.get("nextPageToken"))
        yield page
        request = resource.list_next(request, page)


@contextmanager
def calling(call: str, needs: str) -> Iterator[None]:
    """Covers the reading of the reply too, since a reply of the wrong shape fails there."""
    try:
        yield
    except HttpError as error:
        raise _failure(error, call, needs) from None
    except (GoogleAuthError, ApiClientError) as error:
        # The later arguments hold the whole reply of the token service.
        said = str(error.args[0]).rstrip(".") if error.args else type(error).__name__
        if getattr(error, "retryable", False):
            raise Unreachable(f"GCP's token service failed before {call}: {said}. {_TRY_AGAIN}") from None
        raise Refused(f"GCP did not accept the credentials for {call}: {said}. Renew or replace them.") from None
    except OSError as error:
        raise Unreachable(f"Could not reach GCP for {call}: {error}. {_TRY_AGAIN}") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unreachable(f"GCP's reply to {call} cannot be used ({error!r}). {_TRY_AGAIN}") from None


def _failure(error: Any, call: str, needs: str) -> FleetError:
    status = error.resp.status
    said = f"GCP answered {call} with {status}: {error.reason.rstrip('.')}."
    if status >= 500 or status == 429 or b"ratelimitexceeded" in error.content.lower():
        return Unreachable(f"{said} It was tried {_RETRIES + 1} times. Try again later.")
    if status == 401:
        return Refused(f"{said} Renew or replace the credentials.")
    if status == 403:
        return Refused(f"{said} It needs {needs}.")
    return (NotFound if status == 404 else InvalidInput)(f"{said} Check the profile's account, region and endpoints.")


def _ambient() -> tuple[Any, str | None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            credentials, project = google.auth.default(scopes=_SCOPES)
    except (GoogleAuthError, OSError, AttributeError, TypeError, ValueError) as error:
        # Only the first argument: the second may quote the key.
        said = error.args[0] if isinstance(error, GoogleAuthError) else "their file cannot be read"
        raise Refused(
            f"There are no usable application default credentials for GCP: {said} "
            "Run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS, "
            "or name a stored secret in the profile's credentials."
        ) from None
    return credentials, project


def _stored(secret: Mapping[str, str]) -> tuple[Any, str | None]:
    keys = {name.strip().lower(): value for name, value in secret.items()}
    text = next(iter(keys.values())) if len(keys) == 1 else keys.get("configs")
    if text is None:
        raise InvalidInput("A GCP secret needs a service account's JSON key under configs, or as its only key.")
    try:
        info = json.loads(text.strip())
        # Other kinds of credential file name programs to run and files to read.
        if info["type"] == "service_account":
            return service_account.Credentials.from_service_account_info(info, scopes=_SCOPES), info.get("project_id")
    except (GoogleAuthError, AttributeError, LookupError, TypeError, ValueError):
        pass  # The reason may quote the key.
    raise InvalidInput(
        "The GCP secret is not a service account's JSON key, with type, client_email, token_uri and a private_key "
        "in PEM. Store the file that `gcloud iam service-accounts keys create` writes, unchanged, under configs."
    )
