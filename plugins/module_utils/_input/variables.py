"""Reading role variables, which may come as YAML or as the plain strings of a survey."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import yaml

from .._base.findings import Finding

_VERSION = re.compile(r"v?(1\.\d+\.\d+(?:-rc\d+)?)(?:(?:\+|%2b|-)(k3s\d+))?")
_CHANNEL = re.compile(r"stable|latest|testing|v1\.\d+(-testing)?")
_REGISTRY_SECTIONS = {"mirrors", "configs", "auths"}
TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def invalid(variable: str, problem: str, remedy: str) -> Finding:
    return Finding("config", f"{variable} {problem}", remedy, code="invalid_input")


def structured(value: Any) -> Any:
    """`-e name=[a]` and surveys give a list or a dictionary as its text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(yaml.YAMLError, RecursionError):
            return yaml.safe_load(value)
    return value


def read_mapping(variable: str, value: Any) -> tuple[Mapping[str, Any] | None, list[Finding]]:
    value = structured(value)
    if isinstance(value, dict):
        return {str(key): item for key, item in value.items()}, []
    if value is None or value == "":
        return None, []
    # The value stays out of the message, since it may hold a password.
    return None, [invalid(variable, "is not a dictionary", "Write it as YAML keys and values, or as {key: value}.")]


def items(value: Any) -> list[str]:
    """A list, or one string with commas or white space between its items."""
    value = structured(value)
    members = value if isinstance(value, list) else [] if value is None else [value]
    return [part for member in members for part in re.split(r"[,\s]+", str(member)) if part]


def read_cidrs(variable: str, value: Any) -> tuple[list[str], list[Finding]]:
    cidrs, findings = [], []
    for item in items(value):
        try:
            cidrs.append(str(ipaddress.ip_network(item, strict=False)))
        except ValueError:
            findings.append(invalid(variable, f"holds {item!r}", "Write addresses or ranges, such as 198.51.100.0/24."))
    return cidrs, findings


def read_version(value: Any) -> tuple[str, list[Finding]]:
    """A release tag or the name of a channel."""
    text = str(value).strip().lower()
    if release := _VERSION.fullmatch(text):
        return f"v{release[1]}+{release[2] or 'k3s1'}", []
    # A bare 1.30 reaches us as the number 1.3, so only a string may name a minor.
    channel = f"v{text}" if isinstance(value, str) and re.fullmatch(r"1\.\d+", text) else text
    if _CHANNEL.fullmatch(channel):
        return channel, []
    remedy = "Give a release such as v1.34.3+k3s1, or a channel such as stable or v1.34."
    return text, [invalid("k3s_version", f"is {value!r}", remedy)]


def is_release(version: str) -> bool:
    return "+" in version


def split_port(value: Any) -> tuple[str, int | None]:
    """HOST or HOST:PORT. An IPv6 address with a port is in brackets."""
    text = str(value or "").strip()
    found = re.fullmatch(r"(\[.+\]|[^:]+):([0-9]{1,5})", text)
    return (found[1].strip("[]"), int(found[2])) if found else (text.strip("[]"), None)


def read_address(variable: str, value: Any) -> tuple[tuple[str, int | None], list[Finding]]:
    """A host's name or address, which is empty if there is none, and any port."""
    host, port = split_port(str(value or "").lower())
    if port is None or 0 < port < 65536:
        with suppress(ValueError):
            return (str(ipaddress.ip_address(host)), port), []
        if not host or re.fullmatch(r"[a-z0-9]([a-z0-9._-]*[a-z0-9.])?", host):
            return (host, port), []
    return ("", None), [invalid(variable, f"is {value!r}", "Write HOST or HOST:PORT, without a scheme.")]


def read_ports(variable: str, value: Any) -> tuple[list[str], list[Finding]]:
    ports = [item.lower() for item in items(value)]
    good = [it for it in ports if (found := re.fullmatch(r"([1-9][0-9]{0,4})/(tcp|udp)", it)) and int(found[1]) < 65536]
    remedy = "Write each port with its protocol, such as 4789/udp."
    return good, [invalid(variable, f"holds {it!r}", remedy) for it in ports if it not in good]


def check_proxy(proxy: str | None) -> list[Finding]:
    if not proxy or re.fullmatch(r"(https?|socks5)://[\w.~%!*+=,;&:@\[\]-]+/?", proxy):
        return []
    # The value stays out of the message, since it may hold a password.
    return [invalid("k3s_proxy", "is not a URL", "Write http://HOST:PORT, with any password percent-encoded.")]


def render_environment(proxy: str | None, bypass: list[str]) -> str | None:
    if not proxy:
        return proxy
    no_proxy = ",".join(dict.fromkeys(["localhost", "127.0.0.0/8", ".svc", ".cluster.local", *bypass]))
    return f"HTTP_PROXY={proxy}\nHTTPS_PROXY={proxy}\nNO_PROXY={no_proxy}\n"


def proxy_variables(proxy: str | None, bypass: list[str]) -> dict[str, str]:
    """For package managers. A task's environment shows on its command line, so a proxy with a login is left out."""
    if not proxy or check_proxy(proxy) or urlsplit(proxy).username:
        return {}
    return {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": ",".join(bypass)}


def check_registries(value: Any) -> list[Finding]:
    registries, findings = read_mapping("k3s_registries", value)
    return findings + [
        invalid("k3s_registries", f"has the unknown section {section}", "K3s reads `mirrors` and `configs`.")
        for section in sorted(set(registries or ()) - _REGISTRY_SECTIONS)
    ]


def render_registries(value: Any) -> str | None:
    registries, _ = read_mapping("k3s_registries", value)
    if registries is None:
        return None
    return yaml.safe_dump(registries) if registries else ""
