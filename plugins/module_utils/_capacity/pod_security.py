"""The Pod Security levels, and the ways of breaking them that lead to a node or its cards.

The API server is the judge. This only names pods beforehand, which it does for one pod of each kind at most.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from .._base.dig import dig

PRIVILEGED, BASELINE, RESTRICTED = LEVELS = ("privileged", "baseline", "restricted")
_USUAL_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}


def level_for(granted: str | None, found: str | None) -> str:
    """Where the grant names no level, a stricter one that the namespace has stays."""
    return granted or (RESTRICTED if found == RESTRICTED else BASELINE)


def breaks(spec: Mapping[str, Any], level: str) -> list[str]:
    return [] if level == PRIVILEGED else list(dict.fromkeys(_breaks(spec, level == RESTRICTED)))


def _breaks(spec: Mapping[str, Any], restricted: bool) -> Iterator[str]:
    yield from (name for name in ("hostNetwork", "hostPID", "hostIPC") if spec.get(name))
    if any("hostPath" in volume for volume in spec.get("volumes", ())):
        yield "hostPath"
    for container in (
        it for key in ("containers", "initContainers", "ephemeralContainers") for it in spec.get(key, ())
    ):
        rights = {**(spec.get("securityContext") or {}), **(container.get("securityContext") or {})}
        if rights.get("privileged"):
            yield "privileged"
        allowed = {"NET_BIND_SERVICE"} if restricted else _USUAL_CAPABILITIES
        yield from (name for name in dig(rights, "capabilities", "add") or () if name not in allowed)
        if any(port.get("hostPort") for port in container.get("ports", ())):
            yield "hostPort"
        yield from (
            f"{key} Unconfined" for key in ("seccompProfile", "appArmorProfile") if _is(rights, key, "Unconfined")
        )
        if restricted:
            lacks = {
                "runAsNonRoot": not rights.get("runAsNonRoot") or rights.get("runAsUser") == 0,
                "allowPrivilegeEscalation: false": rights.get("allowPrivilegeEscalation") is not False,
                "drop: [ALL]": "ALL" not in (dig(rights, "capabilities", "drop") or ()),
                "seccompProfile": "seccompProfile" not in rights,
            }
            yield from (f"no {name}" for name, is_lacking in lacks.items() if is_lacking)


def _is(rights: Mapping[str, Any], key: str, kind: str) -> bool:
    return bool(dig(rights, key, "type") == kind)
