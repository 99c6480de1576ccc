"""The options of image_registry and internet_check. No message here quotes a password, or a URL that may hold one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.serialization import Encoding

from .._base.errors import InvalidInput
from .._base.names import is_node_name, shown
from .._clusters.fields import Edit, certificates
from .._input.fields import Fields, Nested, flag, texts, whole_number
from .._input.options import read_options
from .._store.backends.contract import Content
from .address import parse_address
from .internet.probe import LONGEST_SECONDS, SHORTEST_SECONDS, Probe
from .records import PULL, PUSH, SETTINGS

_PASSWORDS = (PULL[1], PUSH[1])
_MOST_NAMESPACES = 2000
_LONGEST_PASSWORD = 16_384
_LONGEST_CA = 262_144
_IMAGE = re.compile(r"[A-Za-z0-9\[][A-Za-z0-9._:/@\[\]-]{0,511}")
_ADDRESSES = ("address", "url", "proxy", "image")
# A password may hold a slash. An image's digest is no login.
_LOGIN = re.compile(r"(?:\w+://)?+(?:[^/@]*|[^/@:]*:.*)@(?!sha\d+:)", re.DOTALL)


def hiding_logins(argument_spec: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """An address with a login in it is refused, but Ansible would still log it, and return it in `invocation`."""
    return {
        name: {**spec, "no_log": True} if name in _ADDRESSES and _LOGIN.match(str(given.get(name)).strip()) else spec
        for name, spec in argument_spec.items()
    }


def _namespace(text: str) -> str:
    if not text.isascii() or "." in text or not is_node_name(text.lower()):
        raise InvalidInput(f"{shown(text)} cannot name a namespace. Use at most 63 letters, digits and '-'.")
    return text.lower()


def _namespaces(items: Any) -> list[str]:
    names = {name for item in texts(items) for name in re.findall(r"[^\s,;]+", item)}
    if len(names) > _MOST_NAMESPACES:
        raise InvalidInput(f"has more than {_MOST_NAMESPACES} names. Leave out those of projects, which get it anyway.")
    return sorted(set(map(_namespace, names)))


def _username(text: str) -> str:
    if ":" in text or not text.isprintable() or len(text) > 255:
        raise InvalidInput("must be one line of at most 255 characters, with no ':'. The password has its own option.")
    return text


def _password(text: str) -> str:
    if len(text) > _LONGEST_PASSWORD:
        raise InvalidInput(f"is longer than {_LONGEST_PASSWORD} characters, which no registry takes. Copy it again.")
    return text.removeprefix("\ufeff")


def _authorities(text: str) -> str:
    if len(text) > _LONGEST_CA:
        raise InvalidInput(f"is longer than {_LONGEST_CA} characters. Give only the registry's authority.")
    return "".join(each.public_bytes(Encoding.PEM).decode() for each in certificates(text.removeprefix("\ufeff")))


_REGISTRY = Fields(
    {
        "address": lambda text: str(parse_address(text)),
        **dict.fromkeys((PULL[0], PUSH[0]), _username),
        **dict.fromkeys(_PASSWORDS, _password),
        "ca_cert": _authorities,
        **dict.fromkeys(("plain_http", "test_connection"), flag),
        "namespaces": Nested(_namespaces),
    }
)


def read_registry(options: Mapping[str, Any]) -> Edit:
    """A blank password keeps the stored one."""
    given = read_options(_REGISTRY, options)
    return Edit(
        {name: value for name, value in given.items() if name not in _PASSWORDS},
        {name: value for name, value in given.items() if name in _PASSWORDS and value},
    )


def edited_registry(old: Content, had: Mapping[str, str], edit: Edit) -> tuple[Content, dict[str, str]]:
    """The settings and the passwords after the edit. `old` is empty for a new registry."""
    merged = {**old, **edit.values}
    settings = {name: default if merged.get(name) is None else merged[name] for name, default in SETTINGS.items()}
    if not settings["address"]:
        raise InvalidInput("A registry needs address, such as registry.example.com:5000/team. Add it.")
    same_host = bool(old) and parse_address(old["address"]).host == parse_address(settings["address"]).host
    secrets = {}
    for user, password in (PULL, PUSH):
        given = edit.secrets.get(password)
        if given and not settings[user]:
            raise InvalidInput(f"{password} needs {user}. Add it.")
        if given or (settings[user] and same_host and settings[user] == old[user]):
            secrets[password] = given or had[password]
        elif settings[user] and password in had:
            raise InvalidInput(
                f"The stored {password} is that of {shown(old[user])} at {old['address']}, and is sent to no other "
                f"host and for no other account. Give {password} again, or set {user} to ''."
            )
        elif settings[user]:
            raise InvalidInput(f"{user} needs {password}. Add it.")
    if len(secrets) == 2 and len({(settings[user], secrets[password]) for user, password in (PULL, PUSH)}) == 1:
        raise InvalidInput(
            "The pull account is the push account too, and every project's members could read it. "
            "Give username and password of an account that can only pull."
        )
    return settings, secrets


def _url(text: str) -> str:
    text = text if "://" in text else f"https://{text}"
    try:
        url = urlsplit(text)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not (usable and re.fullmatch(r"[!-~]{1,2000}", text)) or "\\" in text:
        raise InvalidInput("must be an http or https URL of at most 2000 ASCII characters, with no space.")
    if "@" in url.netloc:
        raise InvalidInput("holds a login, which everyone who can see the pod could read. Leave it out.")
    return url.geturl()


def _image(text: str) -> str:
    if _LOGIN.match(text):
        raise InvalidInput("holds a login. Leave that out: the pod uses the pull secret of image_registry.")
    if not _IMAGE.fullmatch(text) or "//" in text:
        raise InvalidInput("must be an image's name with no https://, such as registry.example.com/tools/curl:8.17.0.")
    return text


def _seconds(text: str) -> int:
    if not SHORTEST_SECONDS <= (seconds := whole_number(text)) <= LONGEST_SECONDS:
        raise InvalidInput(f"must be from {SHORTEST_SECONDS} to {LONGEST_SECONDS} seconds.")
    return seconds


_PROBE = Fields(
    {
        "url": _url,
        "proxy": lambda text: _url(text if "://" in text else f"http://{text}"),
        "image": _image,
        "namespace": _namespace,
        "timeout": _seconds,
    }
)


def read_probe(options: Mapping[str, Any]) -> Probe:
    probe = Probe(**{name: value for name, value in read_options(_PROBE, options).items() if value is not None})
    if probe.proxy and not probe.url.startswith("https:"):
        raise InvalidInput("With proxy, url must be https. Else the proxy's own refusal would pass for an answer.")
    return probe
