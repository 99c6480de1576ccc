"""How to reach a cluster, from a module's options or from a kubeconfig. No message here quotes a login."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from .._base.errors import InvalidInput
from .._base.names import shown
from .._hardware.mig.custom_cards import read_geometry
from .._input.fields import Fields, Nested, flag, texts
from .._input.options import read_options
from .._kube.direct import PROXY_SCHEMES
from .._kube.kubeconfig.logins import pod_endpoint
from .._kube.kubeconfig.read import content_of, impersonation, read_context
from .._providers.devices.fields import key_path, key_reference

_NAME = re.compile(r"[a-z0-9][a-z0-9-]{1,38}[a-z0-9]")
_HOST = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,252}")
_MOST_ATTACHED = 200
LOGINS = ("token", "client_pem", "token_file")
_SECRETS = (*LOGINS, "proxy")


@dataclass(frozen=True)
class Edit:
    """What to change in a cluster's record and in its secrets. None clears a field."""

    values: Mapping[str, Any]
    secrets: Mapping[str, str | None] = field(repr=False)


def attachments(data: Any) -> list[str]:
    names = [name.strip() for name in texts(data) if name.strip()]
    if len(names) > _MOST_ATTACHED:
        raise InvalidInput(f"has {len(names):,} entries, and a cluster may have {_MOST_ATTACHED}. Attach fewer.")
    return names


def cluster_name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise InvalidInput(
            f"{shown(text)} is not allowed. Use 3 to 40 lower-case letters, digits and '-', "
            "with a letter or digit at each end."
        )
    return text


def jump_parts(text: str) -> SplitResult:
    url = _split(f"ssh://{text.removeprefix('ssh://')}")
    if not url or url.password or url.path or (url.username and not _HOST.fullmatch(url.username)):
        raise InvalidInput("must be written as user@host:port, where user and port may be left out.")
    return url


def certificates(text: str) -> list[x509.Certificate]:
    """From PEM, or from PEM in base64 as a kubeconfig has it."""
    try:
        pem = text.encode() if "-----" in text else base64.b64decode(text)
        return x509.load_pem_x509_certificates(b"\n".join(line.strip() for line in pem.splitlines()))
    except ValueError:
        raise InvalidInput("holds no certificate. Give the text from BEGIN CERTIFICATE to its END line.") from None


def _split(text: str) -> SplitResult | None:
    try:
        url = urlsplit(text)
        usable = url.port != 0 and _HOST.fullmatch(url.hostname or "") and not (url.query or url.fragment)
    except ValueError:
        return None
    return url if usable and text.isascii() and " " not in text else None


def _api_url(text: str) -> str:
    url = _split(text)
    if not url or url.scheme != "https" or url.username:
        raise InvalidInput("must be an https URL with no login, such as https://api.cluster.example:6443.")
    return f"https://{url.netloc.lower()}{url.path.rstrip('/')}"


def _proxy(text: str) -> str:
    url = _split(text)
    if not url or url.scheme not in PROXY_SCHEMES:
        raise InvalidInput("must be a URL such as http://proxy.example:3128 or socks5://proxy.example:1080.")
    return text


def _token(text: str) -> str:
    token = re.sub(r"(?i)^bearer\s+", "", text)
    if not re.fullmatch(r"[!-~]+", token):
        raise InvalidInput("holds a space, a line break or a character that no token has. Copy it again.")
    return token


def _ssh_jump(text: str) -> str:
    return jump_parts(text).netloc


_FIELDS = Fields(
    {
        "api_url": _api_url,
        "token": _token,
        "ca_cert": lambda text: "".join(each.public_bytes(Encoding.PEM).decode() for each in certificates(text)),
        "tls_server_name": str,
        "proxy": _proxy,
        "ssh_jump": _ssh_jump,
        "private_key_secret": Nested(key_reference),
        "private_key_file": key_path,
        "mig_geometry": Nested(read_geometry),
        "extended_resources": Nested(attachments),
        **dict.fromkeys(("validate_certs", "air_gapped", "home", "allow_repartitioning", "renew_token"), flag),
    }
)


def read_edit(options: Mapping[str, Any]) -> Edit:
    """Options win over the kubeconfig's values. A blank token keeps the stored one."""
    given = {name: value for name, value in read_options(_FIELDS, options).items() if value or name != "token"}
    if options.get("in_cluster"):
        if options.get("kubeconfig") or options.get("context") or "token" in given:
            raise InvalidInput("in_cluster takes the login from the pod. Leave out token, kubeconfig and context.")
        given = _from_pod() | given
    elif options.get("kubeconfig"):
        given = _from_kubeconfig(options["kubeconfig"], options.get("context"), "token" in given) | given
    elif options.get("context"):
        raise InvalidInput("context names a part of a kubeconfig. Give kubeconfig too.")
    if given.keys() & LOGINS:
        given = {**dict.fromkeys((*LOGINS, "impersonate")), **given}
    return Edit(
        {name: value for name, value in given.items() if name not in _SECRETS},
        {name: value for name, value in given.items() if name in _SECRETS},
    )


def _from_pod() -> dict[str, Any]:
    """The token's path is kept, since the token itself ends with the pod."""
    endpoint = pod_endpoint()
    if not endpoint:
        raise InvalidInput(
            "in_cluster needs a pod with its service account's token, and this run has none. "
            "In AWX, set automountServiceAccountToken: true in the container group's pod specification."
        )
    options = {"api_url": endpoint.url, "ca_cert": endpoint.ca_cert, "home": True}
    return read_options(_FIELDS, options) | {"token_file": endpoint.token_file}


def _from_kubeconfig(path: str, context: str | None, has_token: bool) -> dict[str, Any]:
    where, _, cluster, user = chosen = read_context(path, context)
    try:
        options = {
            "api_url": cluster["server"],
            "ca_cert": content_of(cluster, "certificate-authority") or "",
            "validate_certs": str(cluster.get("insecure-skip-tls-verify")).lower() != "true",
            "tls_server_name": cluster.get("tls-server-name", ""),
            "token": user.get("token") or content_of(user, "tokenFile") or "",
            **({"proxy": cluster["proxy-url"]} if "proxy-url" in cluster else {}),
        }
        pair = [content_of(user, key) or "" for key in ("client-certificate", "client-key")]
        values = read_options(_FIELDS, options)
    except (ValueError, TypeError):
        raise InvalidInput(f"{where} has a certificate or key that is not base64. Get the kubeconfig again.") from None
    except InvalidInput as error:
        raise InvalidInput(f"{where}: {error}") from None
    values["impersonate"] = impersonation(chosen)
    if has_token or values["token"]:
        return values
    if not all(pair):
        raise InvalidInput(
            f"The user in {where} has no token or client certificate that could be stored. "
            "Make a token with cluster_access, which can use any kind of login."
        )
    return values | {"client_pem": "\n".join(pair)}
