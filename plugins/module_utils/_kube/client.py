"""The Kubernetes API as raw JSON. The library's typed models cost far more to fill than the calls take."""

from __future__ import annotations

import json
import re
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.parse import urlencode

from urllib3 import HTTPHeaderDict
from urllib3.exceptions import ConnectTimeoutError, HTTPError, ReadTimeoutError, SSLError

from .._base.errors import Conflict, FleetError, NotFound, Refused, Timeout, Unreachable
from .tenancy import FENCE

_PAGE_SIZE = 250
_THROTTLED_TRIES = 5
_JSON = "application/json"
_ONLY_METADATA = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, {_JSON}"
# The words of the API server's authorizers, of RBAC's bar on giving out more than one has, and of an account's fence.
_MISSING_RIGHT = re.compile(
    r'forbidden: (User ".*" cannot \S+ (resource|path) |user ".* is attempting to grant RBAC'
    rf"|ValidatingAdmissionPolicy '{FENCE}\.)"
)
_ERROR_OF_STATUS: dict[int, type[FleetError]] = {
    404: NotFound,
    409: Conflict,
    **dict.fromkeys((410, 429, 502, 503, 504), Unreachable),
}


class Untrusted(Unreachable):
    """Something answers, but its certificate does not pass."""

    code = Refused.code


class NotSent(Unreachable):
    """No connection came about, so the request has had no effect."""


def is_forbidden(error: FleetError) -> bool:
    """Whether the login lacks a right. Admission, quotas and a namespace that is being deleted answer 403 too."""
    return error.details.get("http_status") == 403 and bool(_MISSING_RIGHT.search(str(error)))


def has_cause(error: FleetError, reason: str) -> bool:
    return any(cause["reason"] == reason for cause in error.details.get("causes", ()))


class Client:
    """`pool` is urllib3's, and `headers` gives the credentials for each request.

    Errors have `http_status`, and any `causes` of the Status.
    `connections` is how many requests should be under way at once.
    """

    def __init__(
        self, url: str, pool: Any, headers: Callable[[], Mapping[str, str]], timeout: float, connections: int = 4
    ) -> None:
        self.url = url
        self.connections = connections
        self.if_untrusted = ""  # How to mend that, where the login's source says more.
        self._pool = pool
        self._headers = headers
        self._timeout = timeout

    def get(self, path: str, **query: Any) -> Any:
        return self._json("GET", _with_query(path, query))

    def find(self, path: str) -> Any:
        """The object, or None if there is none."""
        try:
            return self.get(path)
        except NotFound:
            return None

    def text(self, path: str, **query: Any) -> str:
        return self._request("GET", _with_query(path, query)).decode(errors="replace")

    def bounded_text(self, path: str, seconds: float, max_bytes: int) -> str:
        """For what a pod answers through the API, which may be slow or endless. Raises Timeout if it is late."""
        deadline, data, late = time.monotonic() + seconds, bytearray(), Timeout(f"No answer within {seconds:g} s.")
        headers = HTTPHeaderDict(self._headers()) | {"Accept-Encoding": "gzip"}
        try:
            with self._pool.request(
                "GET", self.url + path, headers=headers, timeout=seconds, retries=False, preload_content=False
            ) as response:
                while part := response.read1(1 << 16, decode_content=True):
                    data += part
                    if len(data) > max_bytes:
                        raise Refused(f"The answer is longer than {max_bytes:,} bytes.")
                    if time.monotonic() > deadline:
                        raise late
        except ReadTimeoutError:
            raise late from None
        except HTTPError as error:
            raise Unreachable(f"The connection through {self.url} failed: {error}") from None
        return _checked("GET", path, response.status, data).decode(errors="replace")

    def own_connection(self) -> tuple[socket.socket, list[str]]:
        """An open connection that the caller keeps, as for a WebSocket, and the lines of the login's headers."""
        headers = HTTPHeaderDict(self._headers())
        options = {"headers": headers, "timeout": self._timeout, "retries": False, "preload_content": False}
        try:
            # A request opens it by whichever proxy or jump the pool has. The pool then finds it closed.
            response = self._pool.request("GET", f"{self.url}/version", **options)
            connection, response.connection.sock = response.connection.sock, None
            response.read()
        except HTTPError as error:
            raise Unreachable(f"The API at {self.url} does not answer: {error}") from None
        if not connection:
            raise Unreachable(f"{self.url} keeps no connection open.")
        return connection, [f"{name}: {value}" for name, value in headers.items()]

    def items(self, path: str, *, only_metadata: bool = False, **query: Any) -> Iterator[dict[str, Any]]:
        while True:
            read = partial(self.page, only_metadata=True) if only_metadata else self.get
            page = read(path, limit=_PAGE_SIZE, **query)
            query["continue"] = page["metadata"].get("continue")
            # Popped, so that this page is freed before the next is read.
            yield from page.pop("items") or ()
            if not query["continue"]:
                return

    def page(self, path: str, *, only_metadata: bool = False, **query: Any) -> Any:
        accept = _ONLY_METADATA if only_metadata else _JSON
        return self._json("GET", _with_query(path, query), None, _JSON, accept)

    def server_time(self) -> float:
        """The server's clock, cut to whole seconds."""
        response = self._send("GET", "/version", None, _JSON, "")
        _checked("GET", "/version", response.status, response.data)
        try:
            return parsedate_to_datetime(response.headers.get("Date", "")).timestamp()
        except ValueError:
            raise Refused(f"{self.url} does not tell its time, as a Kubernetes API does.") from None

    def exists(self, path: str) -> bool:
        return self.find(path) is not None

    def create(self, path: str, body: Mapping[str, Any], **query: Any) -> Any:
        return self._json("POST", _with_query(path, query), body)

    def replace(self, path: str, body: Mapping[str, Any]) -> Any:
        """Conflict unless the object still has the body's resourceVersion."""
        return self._json("PUT", path, body)

    def delete_version(self, path: str, version: str) -> None:
        """Conflict unless the object still has that resourceVersion."""
        self._request("DELETE", path, {"preconditions": {"resourceVersion": version}})

    def delete_one(self, path: str, uid: str) -> None:
        """Conflict if another object has taken the name."""
        self._request("DELETE", path, {"preconditions": {"uid": uid}})

    def merge_patch(self, path: str, body: Mapping[str, Any], **query: Any) -> None:
        self._request("PATCH", _with_query(path, query), body, "application/merge-patch+json")

    def apply(self, path: str, body: Mapping[str, Any], **query: Any) -> Any:
        """Server-side apply: the fields that we set before and leave out now go, and those of others stay."""
        path = _with_query(path, {"fieldManager": "accelfleet", "force": "true", **query})
        return self._json("PATCH", path, body, "application/apply-patch+yaml")

    def delete(self, path: str, **query: Any) -> None:
        self._request("DELETE", _with_query(path, query))

    def _json(self, method: str, path: str, *content: Any) -> Any:
        answer = self._request(method, path, *content)
        try:
            return json.loads(answer)
        except ValueError:
            raise Refused(f"{self.url} does not answer {method} {path} as a Kubernetes API does.") from None

    def _request(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, content_type: str = _JSON, accept: str = ""
    ) -> bytes:
        for _ in range(_THROTTLED_TRIES):
            response = self._send(method, path, None if body is None else json.dumps(body), content_type, accept)
            # A disruption budget answers 429 too, and a drain has its own pace for that.
            if response.status != 429 or any(each["reason"] == "DisruptionBudget" for each in _causes(response.data)):
                break
            time.sleep(1)
        return _checked(method, path, response.status, response.data)

    def _send(self, method: str, path: str, body: str | None, content_type: str, accept: str) -> Any:
        # A header such as Impersonate-Group may come several times, which a dict cannot hold.
        headers = HTTPHeaderDict(self._headers()) | {"Content-Type": content_type, "Accept-Encoding": "gzip"}
        headers |= {"Accept": accept} if accept else {}
        try:
            return self._pool.request(
                method, self.url + path, body=body, headers=headers, timeout=self._timeout, retries=False
            )
        except HTTPError as error:
            if isinstance(error, SSLError) and "certificate" in str(error).lower():
                said = f"The TLS connection to {self.url} was not accepted: {error}. {self.if_untrusted}"
                raise Untrusted(said.strip()) from None
            kind = NotSent if isinstance(error, ConnectTimeoutError) else Unreachable
            raise kind(f"The API at {self.url} does not answer: {error}") from None


def _checked(method: str, path: str, status: int, data: bytes | bytearray) -> bytes:
    if status >= 300:
        kind = _ERROR_OF_STATUS.get(status, Refused)
        said = f"{status}: {message_of(data.decode(errors='replace'))}"
        details = {"http_status": status, **({"causes": causes} if (causes := _causes(data)) else {})}
        raise kind(f"The API answered {method} {path.partition('?')[0]} with {said}", **details)
    return bytes(data)


def _with_query(path: str, query: Mapping[str, Any]) -> str:
    return f"{path}?{urlencode(query)}" if query else path


def _causes(answer: bytes | bytearray) -> list[dict[str, str]]:
    """Without their messages, which may quote a Secret: an error's details become a module's result."""
    try:
        causes = json.loads(answer)["details"]["causes"][:20]
        return [{key: str(cause.get(key, ""))[:500] for key in ("reason", "field")} for cause in causes]
    except (ValueError, KeyError, TypeError, AttributeError):
        return []


def message_of(answer: str) -> str:
    try:
        return str(json.loads(answer)["message"])[:2000]
    except (ValueError, KeyError, TypeError):
        return answer[:500]
