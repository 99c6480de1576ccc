"""Calls to one region's Nova, Glance and Neutron, as raw JSON over the SDK's signed-in session.

Retries are made here because the SDK's leave out the sign-in and obey any Retry-After, however long.
"""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlsplit

from keystoneauth1 import exceptions

from ..._base.errors import Conflict, FleetError, InvalidInput, NotFound, Refused, Unreachable
from .contract import Account
from .openstack_credentials import cloud_region, region_named

Json = dict[str, Any]

_SERVICES = {"identity": "Keystone", "compute": "Nova", "image": "Glance", "network": "Neutron"}
_VERSIONS = {"compute": "v2.1", "image": "v2", "network": "v2.0"}
_VERSIONED = re.compile(r".*/v2(\.\d+)?(?=/|$)")
# Flavors carry their extra specs from 2.61, and from 2.69 a list of servers owns up to a cell that is down.
_MICROVERSION = 69
_DELAYS = (1, 2, 4, 8, 16)
_LONGEST_DELAY = 30
_TIMEOUT = 60
_SECRET_SETTING = re.compile("password|secret|token|passcode")
_TRANSPORT = (exceptions.HttpError, exceptions.ConnectionError)
_ERROR_OF_STATUS: dict[int, type[FleetError]] = {400: InvalidInput, 404: NotFound, 409: Conflict}

# Without a handler, Python prints a library's warnings to stderr.
for _library in ("keystoneauth", "keystoneauth1", "openstack", "stevedore"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Call(NamedTuple):
    """`right` is the rule of the service's policy that allows it."""

    service: str
    method: str
    path: str
    right: str = ""

    def __str__(self) -> str:
        return f"{_SERVICES[self.service]}'s {self.method} {self.path}"

    def of(self, name: str) -> Call:
        return self._replace(path=self.path.format(quote(name, safe="")))


SIGN_IN = Call("identity", "POST", "/auth/tokens")
NOVA_VERSION = Call("compute", "GET", "/")
FLAVORS = Call("compute", "GET", "/flavors/detail")
ZONES = Call("compute", "GET", "/os-availability-zone", "os_compute_api:os-availability-zone:list")
IMAGES = Call("image", "GET", "/images", "get_images")


@contextmanager
def well_formed(subject: str) -> Iterator[None]:
    """Code that reads replies may trust their shape inside this."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Unreachable(
            f"OpenStack's reply about {subject} has an unexpected shape ({type(error).__name__}). "
            "Check the profile's `endpoints` and any proxy on the way, and run again."
        ) from None


class Session:
    def __init__(self, account: Account) -> None:
        if unknown := sorted(set(account.endpoints) - set(_SERVICES)):
            raise InvalidInput(f"OpenStack has no endpoint {unknown[0]}. `endpoints` takes: {', '.join(_SERVICES)}.")
        self._account = account
        with warnings.catch_warnings(action="ignore"):
            self._cloud = cloud_region(account)
            self._http = self._cloud.get_session()
        self._http.timeout = self._http.timeout or _TIMEOUT
        auth = self._cloud.config["auth"]
        self._secrets = [str(value) for key, value in auth.items() if value and _SECRET_SETTING.search(key)]
        with well_formed("the sign-in"):
            access = self._retried(SIGN_IN, lambda: self._http.auth.get_access(self._http), repeatable=True)
            self._secrets.append(access.auth_token)
            self.project: str = access.project_id
            if not self.project:
                raise InvalidInput("The OpenStack credentials name no project. Add project_name or project_id.")
            self._catalog = access.service_catalog
            endpoints = self._catalog.get_endpoints_data(service_type="compute").get("compute", ())
            regions = sorted({endpoint.region_name for endpoint in endpoints if endpoint.region_name})
            self._region = region_named(account.region, regions) if regions else None
            self._microversion: str | None = None
            self._microversion = self._agreed_microversion()

    def send(self, call: Call, body: Json | None = None, query: Any = None) -> Any:
        """The reply's JSON. A POST is sent again only after a 429, which says that it was not carried out."""
        base = self._endpoint(call.service)
        if call is NOVA_VERSION and (versioned := _VERSIONED.match(base)):
            base = versioned[0]  # Without the project id that older catalogs append.
        headers = {"Accept": "application/json"}
        if call.service == "compute" and self._microversion:
            headers["X-OpenStack-Nova-API-Version"] = self._microversion
        reply = self._retried(
            call,
            lambda: self._http.request(base + call.path, call.method, json=body, params=query, headers=headers),
            repeatable=call.method != "POST",
        )
        with well_formed(str(call)):
            return None if call.method == "DELETE" else reply.json()

    def items(self, call: Call, key: str, **filters: Any) -> list[Json]:
        """Every page of a list."""
        found: list[Json] = []
        query: Any = filters
        followed = set()
        with well_formed(str(call)):
            while True:
                page = self.send(call, query=query)
                if not isinstance(page[key], list) or not all(isinstance(item, dict) for item in page[key]):
                    raise TypeError
                found += page[key]
                links = (link["href"] for link in page.get(f"{key}_links", ()) if link["rel"] == "next")
                if not (link := page.get("next") or next(links, None)):
                    return found
                if link in followed:
                    raise Unreachable(f"{call} gives the same page again and again. Tell the cloud's operator.")
                followed.add(link)
                # Behind a proxy the link may name an inner host, so only its query is taken.
                query = parse_qsl(urlsplit(link).query)

    def zones(self) -> dict[str, bool]:
        """Whether each of Nova's zones is available."""
        return {zone["zoneName"]: zone["zoneState"]["available"] for zone in self.items(ZONES, "availabilityZoneInfo")}

    def flavors(self) -> list[Json]:
        """Unfiltered, Nova lists the public flavors and the project's private ones; to an admin, disabled ones too."""
        return [flavor for flavor in self.items(FLAVORS, "flavors") if not flavor.get("OS-FLV-DISABLED:disabled")]

    def images(self) -> list[Json]:
        return self.items(IMAGES, "images", status="active", limit=200)

    def _agreed_microversion(self) -> str | None:
        try:
            newest = self.send(NOVA_VERSION)["version"].get("version")
        except (NotFound, Refused):
            return None  # Some clouds hide the document. Every Nova speaks the first version.
        return f"2.{min(int(newest.split('.')[1]), _MICROVERSION)}" if newest else None

    def _endpoint(self, service: str) -> str:
        url = self._account.endpoints.get(service) or self._cloud.get_endpoint(service)
        interface = self._cloud.get_interface(service)
        try:
            url = url or self._catalog.url_for(service_type=service, interface=interface, region_name=self._region)
        except exceptions.CatalogException:
            raise InvalidInput(
                f"Keystone's catalog has no {interface} endpoint of {_SERVICES[service]} in the region "
                f"{self._account.region}. Give its URL as `{service}` in the profile's `endpoints`."
            ) from None
        base: str = url.replace("%(project_id)s", self.project).replace("%(tenant_id)s", self.project).rstrip("/")
        return base if _VERSIONED.match(base) else f"{base}/{_VERSIONS[service]}"

    def _retried(self, call: Call, request: Callable[[], Any], repeatable: bool) -> Any:
        delays = iter(_DELAYS)
        while True:
            try:
                with warnings.catch_warnings(action="ignore"):
                    return request()
            except (exceptions.ClientException, OSError) as caught:
                # Whatever keeps the SDK from reading Keystone's versions comes wrapped.
                wrapped = isinstance(caught, exceptions.DiscoveryFailure)
                error = caught.__context__ if wrapped and isinstance(caught.__context__, _TRANSPORT) else caught
                failure = self._failure(call, error)
                passing = isinstance(failure, Unreachable) and not isinstance(error, exceptions.SSLError)
                again = getattr(error, "http_status", None) == 429 or (passing and repeatable)
                if not again or (delay := next(delays, None)) is None:
                    raise failure from None
                sleep(min(max(delay, getattr(error, "retry_after", 0)), _LONGEST_DELAY))

    def _failure(self, call: Call, error: Any) -> FleetError:
        if isinstance(error, exceptions.HttpError):
            return _refusal(call, error.http_status, self._quoted(_message(error.response)))
        said = self._quoted(str(error))
        if isinstance(error, exceptions.SSLError):
            return Unreachable(f"{call} failed: {said}. If the cloud has a CA of its own, name its file in `cacert`.")
        if isinstance(error, exceptions.ConnectionError | exceptions.DiscoveryFailure | exceptions.InvalidResponse):
            return Unreachable(f"{call} got no whole reply: {said}. Check the address and the network, and run again.")
        return Refused(f"{call} failed: {said}. Check the settings that come with the credentials.")

    def _quoted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "********")
        return " ".join(text.split())[:400].rstrip(".")


def _refusal(call: Call, status: int, said: str) -> FleetError:
    start = f"{call} answered {status}: {said}."
    if status >= 500 or status in (408, 429):
        return Unreachable(f"{start} Run again later.")
    if status == 401:
        return Refused(f"{start} Check the credentials, their domain and their project, and whether they have expired.")
    if status in (403, 409, 413) and "quota" in said.lower():
        return Refused(f"{start} Free some of the project's quota, or ask the cloud's operator for more.")
    if status == 403:
        right = f"the policy rule {call.right}" if call.right else "a role in the project"
        return Refused(f"{start} The call needs {right}: ask the cloud's operator for it.")
    suspect = "auth_url and the rest of the credentials" if call is SIGN_IN else "the profile's and the node's options"
    return _ERROR_OF_STATUS.get(status, Refused)(f"{start} Check {suspect}.")


def _message(response: Any) -> str:
    """Each service wraps its message in a key of its own, and Glance or a proxy may send HTML."""
    try:
        body = response.json()
        text = next(part["message"] for part in (body, *body.values()) if isinstance(part, dict) and "message" in part)
    except (ValueError, AttributeError, StopIteration):
        text = getattr(response, "text", "")
    return re.sub(r"</?(html|head|title|body|h1|br|p|hr|center)\b[^>]*>", " ", str(text)).strip() or "no reason given"
