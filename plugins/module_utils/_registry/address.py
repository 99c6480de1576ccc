"""A registry's address, as it stands in front of an image's name."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._base.errors import InvalidInput
from .._base.names import shown

_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_HOST = re.compile(rf"(?P<name>{_LABEL}(?:\.{_LABEL})*|\[[0-9a-f:]{{2,39}}\])(?::(?P<port>[1-9][0-9]{{0,4}}))?")
_SEGMENT = re.compile(r"[a-z0-9]+(?:[._-][a-z0-9]+)*")
_LONGEST = 255
_EXAMPLE = "such as registry.example.com:5000/team"


@dataclass(frozen=True)
class Address:
    """`host` includes the port."""

    host: str
    path: str = ""

    def __str__(self) -> str:
        return f"{self.host}/{self.path}" if self.path else self.host

    @property
    def api_host(self) -> str:
        return "registry-1.docker.io" if self.host == "docker.io" else self.host

    @property
    def spellings(self) -> list[str]:
        """Kubelet compares ports as text, so to it an image with :443 is from another registry than one without."""
        return sorted({str(self), str(Address(self.host.removesuffix(":443"), self.path))})


def parse_address(text: str) -> Address:
    if len(text) > _LONGEST:
        raise InvalidInput(f"is longer than the {_LONGEST} characters that an image's name may have. Shorten it.")
    if "@" in text:
        raise InvalidInput("holds a digest or a login. Leave that out: an account goes in username and password.")
    if "://" in text:
        raise InvalidInput("must not start with https:// or http://. For a registry without TLS, set plain_http.")
    host, *segments = text.rstrip("/").split("/")
    found = _HOST.fullmatch(host.lower()) if host.isascii() else None
    if not found or int(found["port"] or 0) > 65535:
        raise InvalidInput(f"must start with a host, and its port if that is not 443, {_EXAMPLE}.")
    if not set(".:") & set(host) and found["name"] != "localhost":
        raise InvalidInput(
            f"starts with {shown(host)}, which Kubernetes takes for an account on Docker Hub. "
            "Give the host's full name or its port, or put docker.io/ first."
        )
    for segment in segments:
        if ":" in segment:
            raise InvalidInput(f"holds a tag. Give only what the images' names start with, {_EXAMPLE}.")
        if not _SEGMENT.fullmatch(segment):
            raise InvalidInput(
                f"has {shown(segment)} in its path. Use lower-case letters and digits, separated by '.', '_' or '-'."
            )
    if segments[:1] in (["v1"], ["v2"]):
        raise InvalidInput(f"has /{segments[0]}, which kubelet takes for the path of the registry's API. Leave it out.")
    return Address("docker.io" if found[0] == "index.docker.io" else found[0], "/".join(segments))
