"""The Kubernetes API as raw JSON. The library's typed models cost far more to fill than the calls take."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from .._base.errors import Conflict, FleetError, NotFound, Refused, Unreachable

_PAGE_SIZE = 500
_ERROR_OF_STATUS: dict[int, type[FleetError]] = {404: NotFound, 409: Conflict, 503: Unreachable}


class Client:
    def __init__(self, kubeconfig: Path, timeout: float = 20) -> None:
        try:
            from kubernetes import client, config
        except ImportError:
            raise Refused(
                "The controller lacks the Python package `kubernetes`. Install it where Ansible is installed."
            ) from None
        self._settings = client.Configuration()
        # The loader writes the client key to a file: keep that beside the kubeconfig, which is as secret.
        config.load_kube_config(
            str(kubeconfig),
            client_configuration=self._settings,
            persist_config=False,
            temp_file_path=str(kubeconfig.parent),
        )
        if urlsplit(self._settings.host).hostname in ("127.0.0.1", "::1"):
            self._settings.proxy = None
        self._pool = client.ApiClient(self._settings).rest_client.pool_manager
        self._timeout = timeout
        self._kubeconfig = kubeconfig

    def get(self, path: str, **query: Any) -> Any:
        return json.loads(self.text(path, **query))

    def text(self, path: str, **query: Any) -> str:
        return self._request("GET", f"{path}?{urlencode(query)}" if query else path)

    def items(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        while True:
            page = self.get(path, limit=_PAGE_SIZE, **query)
            yield from page["items"]
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def exists(self, path: str) -> bool:
        try:
            self.text(path)
        except NotFound:
            return False
        return True

    def create(self, path: str, body: Mapping[str, Any]) -> None:
        self._request("POST", path, body)

    def merge_patch(self, path: str, body: Mapping[str, Any]) -> None:
        self._request("PATCH", path, body, "application/merge-patch+json")

    def delete(self, path: str) -> None:
        self._request("DELETE", path)

    def _request(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, content_type: str = "application/json"
    ) -> str:
        from urllib3.exceptions import HTTPError

        # Ansible's workers outlive a killed playbook. Its kubeconfig does not, which ends their waiting.
        if not self._kubeconfig.exists():
            raise Refused(f"{self._kubeconfig} is gone, so the run that it belonged to has ended.")
        headers = {auth["key"]: auth["value"] for auth in self._settings.auth_settings().values()}
        try:
            response = self._pool.request(
                method,
                self._settings.host + path,
                body=None if body is None else json.dumps(body),
                headers={**headers, "Content-Type": content_type},
                timeout=self._timeout,
                retries=False,
            )
        except HTTPError as error:
            raise Unreachable(f"The API at {self._settings.host} does not answer: {error}") from None
        text: str = response.data.decode(errors="replace")
        if response.status >= 400:
            kind = _ERROR_OF_STATUS.get(response.status, Refused)
            raise kind(f"The API answered {method} {path} with {response.status}: {_message(text)}")
        return text


def _message(answer: str) -> str:
    try:
        return str(json.loads(answer)["message"])
    except (ValueError, KeyError, TypeError):
        return answer[:500]
