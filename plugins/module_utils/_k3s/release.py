"""Finding a K3s release and its binaries, on the controller."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import quote, unquote

from .._base.downloads import fetch_verified, opened
from .._base.errors import NotFound
from .._base.files import text_or_empty, write_text
from .._input.variables import is_release, read_version

# The binary and the other files name 32-bit Arm differently.
_ASSETS = {"amd64": ("k3s", "amd64"), "arm64": ("k3s-arm64", "arm64"), "armhf": ("k3s-armhf", "arm")}
_REMEDY = "Check k3s_version, k3s_release_url and the controller's proxy."


def resolve(version: str, channel_url: str, run_directory: Path) -> str:
    """The release that a channel points to. It is asked once a run, so that all clusters get the same."""
    if is_release(version):
        return version
    memo = run_directory / f"channel-{version}"
    if known := text_or_empty(memo):
        return known
    remedy = "Set k3s_version to a release such as v1.34.3+k3s1, or check k3s_channel_url and the controller's proxy."
    with opened(f"{channel_url.rstrip('/')}/{version}", remedy, follow_redirects="none") as response:
        release, faults = read_version(unquote(response.headers.get("Location", "")).rpartition("/")[2])
    if faults or not is_release(release):
        raise NotFound(f"The channel {version} names no release. {remedy}")
    write_text(memo, release, 0o600)
    return release


def cached_path(cache: Path, release: str, architecture: str) -> Path:
    return cache / "k3s" / release / _ASSETS[architecture][0]


def urls(release: str, architecture: str, release_url: str) -> tuple[str, str, str]:
    """Of the binary, of the archive of its images, and of the checksums of both."""
    binary, suffix = _ASSETS[architecture]
    folder = f"{release_url.rstrip('/')}/{quote(release)}"
    return f"{folder}/{binary}", f"{folder}/k3s-airgap-images-{suffix}.tar.zst", f"{folder}/sha256sum-{suffix}.txt"


def download(cache: Path, release: str, architecture: str, release_url: str) -> bool:
    binary, _, checksums = urls(release, architecture, release_url)
    return fetch_verified(binary, checksums, cached_path(cache, release, architecture), _REMEDY)
