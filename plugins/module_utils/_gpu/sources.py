"""NVIDIA's package repositories, and whether a host must be told about them."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import urlsplit

from .._node.facts.model import Distribution, NodeFacts

_OUR_PREFIX = "accelfleet-"
_DRIVER_ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "sbsa"}
_RPM_KEYS = {"rhel8": "D42D0685.pub", "rhel9": "D42D0685.pub"}
_NEWER_RPM_KEY = "CDF6BA43.pub"


@dataclass(frozen=True)
class Source:
    """apt tells an armoured key from a binary one by the ending of `key_file`."""

    name: str
    url: str
    key_url: str
    key_file: str
    signs_packages: bool


def driver_source(base_url: str, system: Distribution, machine: str) -> Source | None:
    """None where NVIDIA has no packages."""
    architecture, version = _DRIVER_ARCHITECTURES.get(machine), system["version"]
    if not architecture or not version:
        return None
    if system["family"] == "rhel":
        distribution = f"rhel{version.partition('.')[0]}"
        key = _RPM_KEYS.get(distribution, _NEWER_RPM_KEY)
    elif system["id"] in ("debian", "ubuntu"):
        distribution, key = system["id"] + version.replace(".", ""), "cuda-archive-keyring.gpg"
    else:
        return None
    name, url = f"{_OUR_PREFIX}nvidia-driver", f"{base_url.rstrip('/')}/{distribution}/{architecture}"
    return Source(name, url, f"{url}/{key}", f"{name}.gpg", signs_packages=True)


def toolkit_source(base_url: str, system: Distribution) -> Source:
    name, base_url = f"{_OUR_PREFIX}nvidia-toolkit", base_url.rstrip("/")
    folder = "deb/$(ARCH)" if system["family"] == "debian" else "rpm/$basearch"
    return Source(name, f"{base_url}/stable/{folder}", f"{base_url}/gpgkey", f"{name}.asc", signs_packages=False)


def is_nvidias_own(source: Source) -> bool:
    return urlsplit(source.url).hostname in ("nvidia.github.io", "developer.download.nvidia.com")


def unless_known(source: Source | None, facts: NodeFacts) -> Source | None:
    """A second entry for one URL with another key would break `apt update`."""
    if source is None:
        return None
    theirs = (urls for name, urls in facts["package_sources"].items() if not name.startswith(_OUR_PREFIX))
    known = any(url.startswith(source.url.partition("$")[0]) for urls in theirs for url in urls)
    return None if known else source
