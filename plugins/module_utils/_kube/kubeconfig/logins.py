"""The logins that a run finds around it: a kubeconfig, AWX's Kubernetes credential, or its pod's service account."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from ..._base.errors import FleetError, InvalidInput, Refused
from ..._base.text import decoded
from ..client import Client
from ..direct import Endpoint, connected
from ..expiry import LASTING_LOGINS, NOTICE, login_expiry, payload_of
from .client import endpoint_of, with_environments_proxy
from .read import fits_a_header, read_context

POD_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_ADMIN_SECONDS = 30


@contextmanager
def logged_in(
    kubeconfig: str | None,
    context: str | None,
    prefix: str,
    timeout: float,
    warn: Callable[[str], object] = lambda _: None,
) -> Iterator[Client]:
    """To the hub: the kubeconfig that is named, else AWX's credential, else the pod's, else the usual kubeconfig."""
    named, if_untrusted = kubeconfig or context, ""
    if not named and (endpoint := _awx_credential()):
        _warn_of_expiry(endpoint, "K8S_AUTH_API_KEY", warn)
        if_untrusted = (
            'In AWX\'s credential, turn "Verify SSL" on and fill in "Certificate Authority data": AWX passes the CA '
            "only with both. Elsewhere, set K8S_AUTH_SSL_CA_CERT."
        )
    elif named or not (endpoint := pod_endpoint()):
        chosen = read_context(kubeconfig, context, prefix)
        endpoint = endpoint_of(chosen, timeout)
        if endpoint.authorization:
            # A cloud's cluster, which its login command reaches in that way too.
            endpoint = with_environments_proxy(endpoint)
        else:
            _warn_of_expiry(endpoint, f"the {chosen.title}", warn)
    with connected(endpoint, timeout) as client:
        client.if_untrusted = if_untrusted
        yield client


@contextmanager
def as_administrator(kubeconfig: str | None, context: str | None) -> Iterator[tuple[Client, Endpoint]]:
    """A client, and the way by which it reaches the cluster."""
    chosen = read_context(kubeconfig, context)
    endpoint = with_environments_proxy(endpoint_of(chosen, _ADMIN_SECONDS))
    with connected(endpoint, _ADMIN_SECONDS) as client:
        try:
            yield client, endpoint
        except FleetError as error:
            if error.details.get("http_status") not in (401, 403):
                raise
            advice = f"The {chosen.title} must be a valid login with cluster-admin rights."
            raise Refused(f"{str(error).rstrip('.')}. {advice}", **error.details) from None


def pod_endpoint() -> Endpoint | None:
    """The API of the cluster that this runs on. AWX's own pods have no token unless their specification asks."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    if not host or not (POD_ACCOUNT / "token").exists():
        return None
    url = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Endpoint(url, (POD_ACCOUNT / "ca.crt").read_text(), token_file=str(POD_ACCOUNT / "token"))


def _awx_credential() -> Endpoint | None:
    """K8S_AUTH_VERIFY_SSL is not read: AWX also turns it off for a credential that merely has no CA."""
    host, token, ca_file = (
        os.environ.get(f"K8S_AUTH_{name}", "").strip() for name in ("HOST", "API_KEY", "SSL_CA_CERT")
    )
    if not host:
        return None
    if not token or not fits_a_header(token):
        raise InvalidInput("K8S_AUTH_HOST is set, but K8S_AUTH_API_KEY holds no token. Enter the credential's again.")
    return Endpoint(
        (host if "://" in host else f"https://{host}").rstrip("/"),
        decoded(Path(ca_file).read_bytes()) if ca_file else None,
        token=token.split()[-1],  # Some paste "Bearer" with it.
    )


def _warn_of_expiry(endpoint: Endpoint, where: str, warn: Callable[[str], object]) -> None:
    bound_to = payload_of(endpoint.token or "").get("kubernetes.io")
    if endpoint.token_file and isinstance(bound_to, dict) and "pod" in bound_to:
        return  # The kubelet replaces it.
    expires = login_expiry(endpoint.token, endpoint.client_pem)
    if expires and expires - datetime.now(UTC) < NOTICE:
        when = expires.isoformat(timespec="seconds")
        warn(f"The hub's login, in {where}, expires at {when}, and then every run fails. Replace it. {LASTING_LOGINS}")
