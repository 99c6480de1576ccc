"""Which of Glance's images are Ubuntu. Canonical has no account here, so the owner and the labels must do."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ...catalog.offerings import Image, architecture
from ..contract import UBUNTU_RELEASES

_ARCHITECTURE = re.compile(r"(?<![a-z0-9])(amd64|x86[_-]64|x64|arm64|aarch64)(?![a-z0-9])")
_BUILD_DATE = re.compile(r"(?<!\d)20\d\d([-.]?)[01]\d\1[0-3]\d(\.\d+|\d{4,6})?(?!\d)")
_VERSION = re.compile(r"(?<!\d)(\d\d)[._-]?(04|10)(?:\.\d)?(?!\d)")
_RELEASE_OF_WORD = {word: release for release, codename in UBUNTU_RELEASES.items() for word in (release, codename)}
# Any other word in a name, such as cuda or desktop, may mean that the image is more or less than plain Ubuntu.
_PLAIN_WORDS = {"ubuntu", "server", "lts", "cloud", "cloudimg", "image", "img", "qcow2", "raw", "latest", "current"}
_PLAIN_WORDS |= {"jellyfish", "numbat", "raccoon"}


def trusted(image: Mapping[str, Any], project: str) -> bool:
    """Any project can share an image, under any name."""
    return bool(image["visibility"] == "public" or image.get("owner") == project)


def image_architecture(image: Mapping[str, Any]) -> str | None:
    said = image.get("hw_architecture") or image.get("architecture")
    return architecture(said) if said else None


def ubuntu_images(images: Iterable[Mapping[str, Any]], project: str) -> tuple[tuple[Image, ...], list[str]]:
    """The newest build of each release and architecture, and a warning for each release that is in doubt."""
    builds: dict[str, dict[str | None, list[Mapping[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for image in images:
        # A snapshot of a server inherits os_distro and os_version from the image that it booted from.
        copied = image.get("image_type") in ("snapshot", "backup") or image.get("instance_uuid")
        usable = image["status"] == "active" and not image.get("os_hidden") and not copied
        if usable and trusted(image, project) and (release := _release(image)):
            named = _ARCHITECTURE.search(_name(image))
            built_for = image_architecture(image) or (architecture(named[1]) if named else None)
            builds[f"ubuntu-{release}"][built_for].append(image)
    found, warnings = [], []
    for label, groups in sorted(builds.items()):
        rivals = [image for group in groups.values() if len(set(map(_lineage, group))) > 1 for image in group]
        if rivals:
            names = ", ".join(sorted(f"{image.get('name')} ({image['id']})" for image in rivals))
            warnings.append(
                f"No image is offered as {label}, because several could be meant: {names}. Choose one in "
                f"`provider_catalog`'s `images`: {{name_label: {label}, name: <its name or id>}}."
            )
            continue
        for built_for in sorted(groups, key=str):
            newest = max(groups[built_for], key=lambda image: (image["created_at"], image["id"]))
            username = newest.get("os_admin_user") or "ubuntu"
            found.append(Image(label, newest["id"], None, built_for, username, newest.get("name")))
    return tuple(found), warnings


def _release(image: Mapping[str, Any]) -> str | None:
    distro = (image.get("os_distro") or "").strip().lower()
    if distro not in ("", "ubuntu"):
        return None
    labelled = _words(image.get("os_version") or "")
    if distro and labelled:
        return _only_release(labelled)
    words = _words(_name(image))
    plain = all(word in _PLAIN_WORDS or word in _RELEASE_OF_WORD for word in words)
    # Canonical's own files are called noble-server-cloudimg-amd64.img.
    ubuntu = distro or "ubuntu" in words or ("cloudimg" in words and set(words) & set(UBUNTU_RELEASES.values()))
    return _only_release(words) if plain and ubuntu else None


def _only_release(words: Iterable[str]) -> str | None:
    releases = {_RELEASE_OF_WORD[word] for word in words if word in _RELEASE_OF_WORD}
    return releases.pop() if len(releases) == 1 else None


def _lineage(image: Mapping[str, Any]) -> tuple[object, ...]:
    """What all builds of one image share."""
    return image.get("owner"), *_words(_name(image))


def _name(image: Mapping[str, Any]) -> str:
    return str(image.get("name") or "").lower()


def _words(text: str) -> list[str]:
    """Without architecture, build date and point release."""
    text = _BUILD_DATE.sub(" ", _ARCHITECTURE.sub(" ", text.lower()))
    return re.findall(r"\d\d\.\d\d|[^\W_]+", _VERSION.sub(r" \1.\2 ", text))
