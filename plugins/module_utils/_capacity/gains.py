"""What the changes of a project's objects would give beyond what its namespace has now, and whether they take any."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .._base.quantities import quantity
from .._kube.objects import Manifest
from .._kube.tenancy import POD_SECURITY_LABEL
from .admission import Terms, terms_on
from .drift import Change
from .pod_security import LEVELS


def gains(changes: Iterable[Change]) -> list[str]:
    said: list[str] = []
    for change in changes:
        kind, wanted, found = change.subject["kind"], change.wanted, change.found
        if not wanted:
            said += ["its isolation ends"] * (kind == "NetworkPolicy")
        elif kind == "RoleBinding":
            said += _members(wanted, found or {})
        elif kind == "ResourceQuota":
            said += _limits(wanted, found)
        elif kind == "Namespace" and found:
            said += _terms(wanted, found)
    return list(dict.fromkeys(said))


def lowers(changes: Iterable[Change]) -> bool:
    """Whether a limit falls, or the project loses a model."""
    for wanted, found in ((each.wanted, each.found) for each in changes if each.wanted and each.found):
        if wanted["kind"] == "ResourceQuota":
            had = found["spec"].get("hard", {})
            if any(quantity(limit) < quantity(had.get(name, limit)) for name, limit in wanted["spec"]["hard"].items()):
                return True
        elif _granted(terms_on(found) or Terms()) - _granted(terms_on(wanted) or Terms()):
            return True
    return False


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


def _terms(wanted: Manifest, live: Manifest) -> Iterator[str]:
    before, after = terms_on(live), terms_on(wanted)
    if before and not after:
        yield "it is no longer enforced"
    elif before and after:
        yield from (f"it gets {each}" for each in sorted(_granted(after) - _granted(before)))
        old, new = (it["metadata"]["labels"].get(POD_SECURITY_LABEL) for it in (live, wanted))
        if old in LEVELS and LEVELS.index(new) < LEVELS.index(old):
            yield f"its Pod Security level falls from {old} to {new}"


def _granted(terms: Terms) -> set[str]:
    classes = (f"the class {name}" for name in (*terms.priority_classes, *terms.device_classes))
    return {*(option.flavor for option in terms.options), *classes}
