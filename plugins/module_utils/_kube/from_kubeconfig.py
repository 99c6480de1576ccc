"""A client for a kubeconfig. Kubernetes' own library reads it, so every kind of login works."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import urlsplit

from .._base.errors import Refused
from .client import Client


def client_for(
    kubeconfig: Path, timeout: float = 20, context: str | None = None, scratch: Path | None = None
) -> Client:
    """The loader writes the client key to a file: in `scratch`, else beside the kubeconfig, which is as secret."""
    try:
        from kubernetes import client, config
    except ImportError:
        raise Refused(
            "The controller lacks the Python package `kubernetes`. Install it where Ansible is installed."
        ) from None
    settings = client.Configuration()
    config.load_kube_config(
        str(kubeconfig),
        context=context,
        client_configuration=settings,
        persist_config=False,
        temp_file_path=str(scratch or kubeconfig.parent),
    )
    if urlsplit(settings.host).hostname in ("127.0.0.1", "::1"):
        settings.proxy = None

    def headers() -> dict[str, str]:
        # Ansible's workers outlive a killed playbook. Its kubeconfig does not, which ends their waiting.
        if not kubeconfig.exists():
            raise Refused(f"{kubeconfig} is gone, so the run that it belonged to has ended.")
        return {auth["key"]: auth["value"] for auth in settings.auth_settings().values()}

    return Client(settings.host, client.ApiClient(settings).rest_client.pool_manager, headers, timeout)
