"""A session with Azure's APIs: tokens, retries, paging, and failures that say how to mend them."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

from azure.core import PipelineClient
from azure.core.exceptions import AzureError, ClientAuthenticationError
from azure.core.pipeline import policies
from azure.core.rest import HttpRequest
from azure.identity import AzureAuthorityHosts, ClientSecretCredential, DefaultAzureCredential
from azure.mgmt.compute import ComputeManagementClient

from ...._base.errors import FleetError, InvalidInput, NotFound, Refused, Unreachable
from .credentials import Access

_MANAGEMENT = "https://management.azure.com"
_PRICES = "https://prices.azure.com"
_RETRIES = 5
_LONGEST_WAIT_SECONDS = 60
_TIMEOUTS = {"connection_timeout": 15, "read_timeout": 120}
_TRY_AGAIN = "Check the network and the profile's endpoints, or try again later."

# Without a handler, Python prints these libraries' warnings on stderr.
for _library in ("azure", "msal"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Session:
    def __init__(self, access: Access) -> None:
        self._secret = access.principal.get("client_secret") or os.environ.get("AZURE_CLIENT_SECRET")
        self._login_down = False
        self._prices_url = access.endpoints.get("prices", _PRICES)
        management = access.endpoints.get("management", _MANAGEMENT)
        self._open = ExitStack()
        credential = self._open.enter_context(self._credential(access))
        # The default policies would register a missing resource provider, which is a write, and wait without end.
        signed = _policies(policies.BearerTokenCredentialPolicy(credential, f"{management}/.default"))
        self.compute = self._open.enter_context(
            ComputeManagementClient(credential, access.subscription, management, policies=signed, **_TIMEOUTS)
        )
        self._prices = self._open.enter_context(PipelineClient(self._prices_url, policies=_policies(), **_TIMEOUTS))

    def close(self) -> None:
        self._open.close()

    def skus(self, region: str) -> list[Any]:
        links: set[str] = set()

        # The SDK takes any object for an empty page, and would send the token wherever a link points.
        def check(exchange: Any) -> None:
            if exchange.http_response.status_code == 200:
                _next_link(exchange.http_response, "value", "nextLink", links)

        return list(self.compute.resource_skus.list(filter=f"location eq '{region}'", raw_response_hook=check))

    def retail_prices(self, query: dict[str, str]) -> Iterator[Any]:
        links: set[str] = set()
        request = HttpRequest("GET", f"{self._prices_url}/api/retail/prices", params=query)
        while request is not None:
            response = self._prices.send_request(request)
            response.raise_for_status()
            link = _next_link(response, "Items", "NextPageLink", links)
            yield from response.json()["Items"]
            request = HttpRequest("GET", link) if link else None

    @contextmanager
    def calling(self, call: str, needs: str) -> Iterator[None]:
        """Covers the reading of the reply too, since a reply of the wrong shape fails there."""
        try:
            yield
        except (AzureError, OSError) as error:
            raise self._failure(error, call, needs) from None
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise Unreachable(f"Azure's reply to {call} cannot be used ({self._quote(error)}). {_TRY_AGAIN}") from None

    def _failure(self, error: Any, call: str, needs: str) -> FleetError:
        status = getattr(error, "status_code", None)
        if self._login_down:
            return Unreachable(f"Could not get a token from Azure for {call}: {self._quote(error)}. {_TRY_AGAIN}")
        if isinstance(error, ClientAuthenticationError):
            return Refused(
                f"Azure accepted no credentials for {call}: {self._quote(error)}. Mend the profile's stored secret; "
                "without one, run `az login` or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET."
            )
        if not status or status < 400:
            return Unreachable(f"Could not read Azure's reply to {call}: {self._quote(error)}. {_TRY_AGAIN}")
        said = f"Azure answered {call} with {status}: {self._quote(error)}."
        if status >= 500 or status in (408, 429):
            return Unreachable(f"{said} It was tried {_RETRIES + 1} times. Try again later.")
        if status in (403, 409):
            return Refused(f"{said} It needs {needs}.")
        kind = NotFound if status == 404 else InvalidInput
        return kind(f"{said} Check the profile's account, region and endpoints.")

    def _quote(self, error: Exception) -> str:
        # A message repeats itself after "Code:", and adds the whole reply after "Content:".
        text = str(error).partition("\nCode:")[0].partition("\nContent:")[0]
        return " ".join((text.replace(self._secret, "***") if self._secret else text).split()).rstrip(".")

    def _credential(self, access: Access) -> Any:
        options = {
            # It asks the public cloud about a login host that the user has already chosen to trust.
            "disable_instance_discovery": True,
            "raw_request_hook": self._watch_login,
            "raw_response_hook": self._watch_login,
            **_TIMEOUTS,
        }
        login = access.endpoints.get("login")
        if access.principal:
            authority = login or AzureAuthorityHosts.AZURE_PUBLIC_CLOUD
            return ClientSecretCredential(**access.principal, authority=authority, **options)
        try:
            return DefaultAzureCredential(authority=login, **options)
        except (OSError, TypeError, ValueError) as error:
            raise InvalidInput(f"The AZURE_ variables cannot be used: {self._quote(error)}. Mend them.") from None

    def _watch_login(self, exchange: Any) -> None:
        """The SDK reports a login service that is down as it does a wrong password."""
        # Managed identity is asked over plain HTTP, and is silent on every machine outside Azure.
        if exchange.http_request.url.startswith("https:"):
            response = getattr(exchange, "http_response", None)
            self._login_down = response is None or response.status_code == 429 or response.status_code >= 500


class _Retry(policies.RetryPolicy):
    def get_retry_after(self, response: Any) -> float:
        return min(float(super().get_retry_after(response) or 0), _LONGEST_WAIT_SECONDS)


def _policies(*signing: Any) -> list[Any]:
    retry = _Retry(retry_total=_RETRIES, retry_status=_RETRIES, retry_backoff_max=_LONGEST_WAIT_SECONDS)
    return [policies.UserAgentPolicy("accelfleet"), policies.CustomHookPolicy(), retry, *signing]


def _next_link(response: Any, items_key: str, link_key: str, seen: set[str]) -> str | None:
    page = response.json()
    if not isinstance(page.get(items_key), list):
        raise ValueError(f"it has no list under {items_key}")
    link: str | None = page.get(link_key)
    if link:
        if _origin(link) != _origin(response.request.url):
            raise ValueError("its next page is on another host")
        if link in seen:
            raise ValueError("a link to the next page came twice")
        seen.add(link)
    return link


def _origin(url: str) -> tuple[str, str]:
    # The price list's links spell out the default port.
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower().removesuffix(":443")
