"""A kubeconfig's `exec` login. Kubernetes' own library would wait for the command for ever."""

from __future__ import annotations

import base64
import json
import os
import signal
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from ..._base.errors import Refused, Timeout
from .read import Context, content_of, fits_a_header

_CLUSTER_FIELDS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")
_EXTENSION = "client.authentication.k8s.io/exec"
# So that a token does not end on its way to the server.
_MARGIN = timedelta(seconds=10)


@dataclass(frozen=True)
class Credential:
    token: str = field(repr=False)
    client_pem: str | None = field(repr=False)
    expires: datetime | None


class LoginCommand:
    """Runs the command when it is made, and again whenever its token has expired."""

    def __init__(self, chosen: Context, timeout: float) -> None:
        settings = chosen.user["exec"]
        spec = {"interactive": False} | ({"cluster": _cluster(chosen)} if settings.get("provideClusterInfo") else {})
        request = {"apiVersion": settings["apiVersion"], "kind": "ExecCredential", "spec": spec}
        self._command = [str(word) for word in (settings["command"], *(settings.get("args") or ()))]
        self._environment = {
            **os.environ,
            **{each["name"]: str(each["value"]) for each in settings.get("env") or ()},
            "KUBERNETES_EXEC_INFO": json.dumps(request),
        }
        self._title = f"The login command of the {chosen.title}"
        self._timeout = timeout
        self._lock = threading.Lock()
        self.credential = self._read(self._run())

    def authorization(self) -> str:
        with self._lock:
            if self.credential.expires and self.credential.expires - _MARGIN < datetime.now(UTC):
                self.credential = self._read(self._run())
            return self.credential.token and f"Bearer {self.credential.token}"

    def _run(self) -> str:
        try:
            process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            raise Refused(
                f"{self._title}, {self._command[0]}, cannot be run ({error.strerror}). Install it, or add it to PATH."
            ) from None
        with process:
            try:
                answer, complaint = process.communicate(timeout=self._timeout)
            except subprocess.TimeoutExpired:
                # With its children, as it is often a wrapper script.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise Timeout(
                    f"{self._title} did not end within {self._timeout:g} s. If it waits for a person, log in with "
                    "kubectl first. For a schedule, use a service account's token."
                ) from None
        if process.returncode:
            said = " ".join(complaint.split())[-500:]
            raise Refused(f"{self._title} failed with status {process.returncode}. {said}".strip())
        return answer

    def _read(self, answer: str) -> Credential:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            status = json.loads(answer)["status"]
            token, key, end = (status.get(name) or "" for name in ("token", "clientKeyData", "expirationTimestamp"))
            if (token or key) and fits_a_header(token.strip()):
                pem = f"{status['clientCertificateData']}\n{key}" if key else None
                return Credential(token.strip(), pem, datetime.fromisoformat(end).astimezone(UTC) if end else None)
        raise Refused(f"{self._title} printed no ExecCredential with a token or a certificate. Try it with kubectl.")


def _cluster(chosen: Context) -> dict[str, Any]:
    cluster = chosen.cluster
    told = {name: cluster[name] for name in _CLUSTER_FIELDS if name in cluster}
    if ca_cert := content_of(cluster, "certificate-authority"):
        told["certificate-authority-data"] = base64.b64encode(ca_cert.encode()).decode()
    return told | {"config": each["extension"] for each in cluster.get("extensions", ()) if each["name"] == _EXTENSION}  # noqa: B035
