"""Bounded retries under openstacksdk, and OpenStack's failures in our words.

The SDK's own retries leave out the sign-in, obey any Retry-After however long, and may send a POST twice.
"""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any
from urllib.parse import urlsplit

from keystoneauth1 import exceptions
from keystoneauth1.session import Session
from openstack.exceptions import SDKException

from ...._base.errors import Conflict, FleetError, InvalidInput, NotFound, Refused, Unreachable

SERVICES = {"identity": "Keystone", "compute": "Nova", "image": "Glance", "network": "Neutron"}
_DELAYS = (1, 2, 4, 8, 16)
_LONGEST_DELAY = 30
_ERROR_OF_STATUS: dict[int, type[FleetError]] = {400: InvalidInput, 404: NotFound, 409: Conflict}
_BEFORE_RESOURCE = re.compile(r"^.*/v\d[.\d]*(/[0-9a-f]{32})?(?=/.)")
# The rule of Nova's or Glance's policy that allows a call. The first match counts.
_RULES = {
    "GET /os-availability-zone": "os_compute_api:os-availability-zone:list",
    "GET /flavors/.*/os-extra_specs": "os_compute_api:os-flavor-extra-specs:index",
    "GET /os-keypairs/": "os_compute_api:os-keypairs:show",
    "GET /servers/detail": "os_compute_api:servers:detail",
    "GET /servers/": "os_compute_api:servers:show",
    "POST /servers/.*/metadata": "os_compute_api:server-metadata:create",
    "POST /servers": "os_compute_api:servers:create",
    "DELETE /servers/.*/metadata": "os_compute_api:server-metadata:delete",
    "DELETE /servers/": "os_compute_api:servers:delete",
    "GET /images/": "get_image",
    "GET /images": "get_images",
}
# By what the service says, where its status alone would suggest a missing right or a wrong option.
_OVER_QUOTA = re.compile("quota|over (the |a )?limit|Maximum number of", re.I)
_REMEDIES = {
    "is locked": "Somebody has locked the server. If it may be changed, run `openstack server unlock` on it.",
    "is not reachable from subnet": "Join that subnet to the external network by a router, or set "
    "`assign_public_ip: false`.",
}
_NEUTRON_VERBS = {"GET": "get", "POST": "create", "PUT": "update", "DELETE": "delete"}

# Without a handler, Python prints a library's warnings to stderr.
for _library in ("keystoneauth", "keystoneauth1", "openstack", "stevedore"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@contextmanager
def well_formed(subject: str) -> Iterator[None]:
    """Code that calls the SDK may trust the shape of its replies inside this."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (LookupError, TypeError, ValueError, AttributeError, SDKException, exceptions.ClientException) as error:
        raise Unreachable(
            f"OpenStack's reply about {subject} has an unexpected shape ({type(error).__name__}). "
            "Check the profile's `endpoints` and any proxy on the way, and run again."
        ) from None


class RetryingSession(Session):
    """Every request of the SDK passes here, the sign-in and version discovery too."""

    secrets: tuple[str, ...] = ()

    def request(self, url: str, method: str, *args: Any, **options: Any) -> Any:
        service = (options.get("endpoint_filter") or {}).get("service_type") or ("identity" if method == "POST" else "")
        # Version discovery tries several addresses, and takes a refusal as the cue for the next.
        probing = not service
        options |= {"connect_retries": 0, "status_code_retries": 0, "raise_exc": True}
        delays = iter(_DELAYS)
        while True:
            try:
                return super().request(url, method, *args, **options)
            except (exceptions.ClientException, OSError) as error:
                failure = self.failure(service, method, url, error)
                passing = isinstance(failure, Unreachable) and not isinstance(error, exceptions.SSLError)
                if probing and isinstance(error, exceptions.HttpError) and not passing:
                    raise
                # A 429 says that the request was not carried out.
                harmless = method != "POST" or service == "identity" or getattr(error, "http_status", None) == 429
                if not (passing and harmless) or (delay := next(delays, None)) is None:
                    raise failure from None
                sleep(min(max(delay, getattr(error, "retry_after", 0)), _LONGEST_DELAY))

    def failure(self, service: str, method: str, url: str, error: Any) -> FleetError:
        path = "/" + _BEFORE_RESOURCE.sub("", urlsplit(url).path).lstrip("/")
        call = f"{SERVICES[service]}'s {method} {path}" if service else f"OpenStack's {method} {url}"
        if isinstance(error, exceptions.HttpError):
            start = f"{call} answered {error.http_status}: {self._quoted(_message(error.response))}."
            return _refusal(start, error.http_status, service, _rule(service, method, path))
        said = self._quoted(str(error))
        if isinstance(error, exceptions.SSLError):
            return Unreachable(f"{call} failed: {said}. If the cloud has a CA of its own, name its file in `cacert`.")
        if isinstance(error, exceptions.ConnectionError | exceptions.DiscoveryFailure | exceptions.InvalidResponse):
            return Unreachable(f"{call} got no whole reply: {said}. Check the address and the network, and run again.")
        return Refused(f"{call} failed: {said}. Check the settings that come with the credentials.")

    def _quoted(self, text: str) -> str:
        access = getattr(self.auth, "auth_ref", None)
        for secret in filter(None, (*self.secrets, access and access.auth_token)):
            text = text.replace(secret, "********")
        return " ".join(text.split())[:400].rstrip(".")


def _refusal(start: str, status: int, service: str, rule: str | None) -> FleetError:
    if status >= 500 or status in (408, 429):
        return Unreachable(f"{start} Run again later.")
    if status == 401:
        return Refused(f"{start} Check the credentials, their domain and their project, and whether they have expired.")
    if status in (403, 409, 413) and _OVER_QUOTA.search(start):
        return Refused(f"{start} Free some of the project's quota, or ask the cloud's operator for more.")
    if remedy := next((remedy for said, remedy in _REMEDIES.items() if said in start), None):
        return _ERROR_OF_STATUS.get(status, Refused)(f"{start} {remedy}")
    if status == 403:
        right = f"the policy rule {rule}" if rule else "a role in the project"
        return Refused(f"{start} The call needs {right}: ask the cloud's operator for it.")
    signing_in = service == "identity"
    suspect = "auth_url and the rest of the credentials" if signing_in else "the profile's and the node's options"
    return _ERROR_OF_STATUS.get(status, Refused)(f"{start} Check {suspect}.")


def _rule(service: str, method: str, path: str) -> str | None:
    if service == "network":
        return f"{_NEUTRON_VERBS[method]}_{path.split('/')[1].replace('-', '_').removesuffix('s')}"
    return next((rule for call, rule in _RULES.items() if re.match(call, f"{method} {path}")), None)


def _message(response: Any) -> str:
    """Each service wraps its message in a key of its own, and Glance or a proxy may send HTML."""
    try:
        body = response.json()
        text = next(part["message"] for part in (body, *body.values()) if isinstance(part, dict) and "message" in part)
    except (ValueError, AttributeError, StopIteration):
        text = getattr(response, "text", "")
    return re.sub(r"</?(html|head|title|body|h1|br|p|hr|center)\b[^>]*>", " ", str(text)).strip() or "no reason given"
