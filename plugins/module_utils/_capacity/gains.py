"""What a project's objects would give beyond what its namespace has now."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from .._base.quantities import quantity
from .._kube.objects import Manifest


def gains(wanted: list[Manifest], unwanted: list[Manifest], live: Callable[[Manifest], Manifest | None]) -> list[str]:
    """`live` gives the object as the cluster has it."""
    said = [each for it in wanted if it["kind"] == "RoleBinding" for each in _members(it, live(it) or {})]
    said += [each for it in wanted if it["kind"] == "ResourceQuota" for each in _limits(it, live(it))]
    return said + ["its isolation ends" for it in unwanted if it["kind"] == "NetworkPolicy" and live(it)]


def _members(wanted: Manifest, live: Manifest) -> Iterator[str]:
    def who(subject: Manifest) -> str:
        return f"the {subject['kind']} {':'.join(filter(None, (subject.get('namespace'), subject['name'])))}"

    present = set(map(who, live.get("subjects") or ()))
    for member in map(who, wanted["subjects"]):
        if member not in present:
            yield f"{member} gets the role {wanted['roleRef']['name']}"


def _limits(wanted: Manifest, live: Manifest | None) -> Iterator[str]:
    after = wanted["spec"]["hard"]
    # Without its ResourceQuota the project is gone, and has nothing.
    before = live["spec"].get("hard", {}) if live else dict.fromkeys(after, "0")
    for name, limit in sorted(before.items()):
        if name not in after or quantity(after[name]) > quantity(limit):
            yield f"{name.removeprefix('requests.')} rises from {limit} to {after.get(name, 'no limit')}"
