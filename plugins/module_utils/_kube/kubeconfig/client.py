"""From a kubeconfig's context to an endpoint, with every kind of login that it can hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies

from ..._base.errors import FleetError, InvalidInput, Refused
from ..client import Client
from ..direct import Endpoint, headers_for, pool_for, tls_for
from .login_commands import LoginCommand
from .read import Context, content_of, fits_a_header, impersonation, read_context


def client_for(kubeconfig: Path, timeout: float = 20) -> Client:
    """For the kubeconfig in a run's private folder."""
    gone = Refused(f"{kubeconfig} is gone, so the run that it belonged to has ended.")
    if not kubeconfig.exists():
        raise gone
    endpoint = with_environments_proxy(endpoint_of(read_context(str(kubeconfig), None), timeout))

    def headers() -> Mapping[str, str]:
        # Ansible's workers outlive a killed playbook. Its kubeconfig does not, which ends their waiting.
        if not kubeconfig.exists():
            raise gone
        return headers_for(endpoint)

    return Client(endpoint.url, pool_for(endpoint), headers, timeout)


def endpoint_of(chosen: Context, timeout: float) -> Endpoint:
    """`timeout` is for a login command."""
    cluster, user = chosen.cluster, chosen.user
    with _explained(chosen):
        token, key = (
            str(user.get("token") or content_of(user, "tokenFile") or "").strip(),
            content_of(user, "client-key"),
        )
        if not fits_a_header(token):
            raise ValueError
        endpoint = Endpoint(
            cluster["server"].rstrip("/"),
            content_of(cluster, "certificate-authority"),
            validate_certs=str(cluster.get("insecure-skip-tls-verify")).lower() != "true",
            tls_server_name=cluster.get("tls-server-name"),
            token=token,
            token_file=None if "token" in user else user.get("tokenFile"),
            client_pem=key and f"{content_of(user, 'client-certificate')}\n{key}",
            proxy=str(cluster.get("proxy-url", "")),
            impersonate=impersonation(chosen),
        )
        if "auth-provider" in user or ("username" in user and not token and "exec" not in user):
            endpoint = replace(endpoint, authorization=_from_library(chosen))
        elif "exec" in user and not token:
            command = LoginCommand(chosen, timeout)
            pem = command.credential.client_pem or endpoint.client_pem
            endpoint = replace(endpoint, authorization=command.authorization, client_pem=pem)
        if endpoint.client_pem or endpoint.ca_cert:
            # Here a damaged key can be blamed on its file.
            tls_for(endpoint)
    return endpoint


def with_environments_proxy(endpoint: Endpoint) -> Endpoint:
    """As kubectl and Helm go, unless the kubeconfig names a proxy."""
    if endpoint.proxy or urlsplit(endpoint.url).hostname in ("127.0.0.1", "::1", "localhost") or not getproxies():
        return endpoint
    # The standard library knows no address ranges in no_proxy.
    from requests.utils import get_environ_proxies, select_proxy

    proxy = select_proxy(endpoint.url, get_environ_proxies(endpoint.url))
    return replace(endpoint, proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}")


def _from_library(chosen: Context) -> Callable[[], str]:
    """For `auth-provider` and passwords. The library's import takes longer than most tasks do."""
    from kubernetes import client, config

    user = {name: value for name, value in chosen.user.items() if name in ("auth-provider", "username", "password")}
    parts = {"cluster": {"server": chosen.cluster["server"]}, "user": user, "context": {"cluster": "a", "user": "a"}}
    document = {"current-context": "a", **{f"{kind}s": [{"name": "a", kind: body}] for kind, body in parts.items()}}
    settings = client.Configuration()
    config.load_kube_config_from_dict(document, client_configuration=settings, persist_config=False)
    return lambda: next((str(each["value"]) for each in settings.auth_settings().values()), "")


@contextmanager
def _explained(chosen: Context) -> Iterator[None]:
    """The errors of parsers quote what they could not read."""
    try:
        yield
    except FleetError:
        raise
    except Exception:
        raise InvalidInput(
            f"The {chosen.title} has a certificate, key or login that cannot be read. Get the kubeconfig again."
        ) from None
