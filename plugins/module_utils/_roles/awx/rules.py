"""What the role awx checks before it writes, and what it derives from its variables."""

from __future__ import annotations

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import yaml

from ..._base.errors import InvalidInput
from ..._base.findings import Finding
from ..._input.variables import structured
from ..._kube.expiry import LASTING_LOGINS, login_expiry
from ..._kube.kubeconfig.read import content_of
from ..._store.locations import SCHEME, HubLocation, located
from ..._store.master_key import KeySource

# A fixed start, so that a second run sends the same rule.
_START = "DTSTART:20240101T000000Z"
_FREQUENCIES = {"DAILY": 1440, "HOURLY": 60, "MINUTELY": 1}
_OUTSIDE_THE_FILE = ("certificate-authority", "client-certificate", "client-key", "tokenFile", "exec", "auth-provider")
_FLATTEN = "Give a service account's token, and write the file with `kubectl config view --minify --flatten`."
_SHORTEST_LOGIN = timedelta(days=7)
_OPENS = "Opens the backups that are sealed to "
_REQUIRED = {
    "CONTROLLER_HOST": "Export AWX's address under that name.",
    "CONTROLLER_OAUTH_TOKEN": "Export an administrator's token with the scope `write` under that name.",
    "awx_project_url": "Give the git URL from which AWX is to clone this collection.",
    "awx_image": "Build execution-environment.yml with ansible-builder, push the image, and give its name.",
    "awx_organization": "Name an organization of AWX.",
    "awx_prefix": "Give the word that the names in AWX start with.",
}
_EXTRA = "awx_extra_credentials"
# By variable: the part of AWX's API that lists what it names and, of a credential, the kind.
_REFERENCES = {
    "awx_organization": ("organizations", ""),
    "awx_instance_group": ("instance_groups", ""),
    "awx_machine_credential": ("credentials", "ssh"),
    "awx_project_credential": ("credentials", "scm"),
    "awx_image_credential": ("credentials", "registry"),
}


@dataclass(frozen=True)
class Reference:
    variable: str
    name: str
    among: str = "credentials"
    kind: str = ""


@dataclass(frozen=True)
class Credential:
    findings: list[Finding]
    inputs: dict[str, str] = field(default_factory=dict, repr=False)
    description: str = ""


def check_settings(
    given: Mapping[str, bool],
    periods: Mapping[str, Any],
    has_modules: bool,
    timeouts: Any,
    templates: Sequence[str],
) -> list[Finding]:
    findings = [_invalid(f"{name} is not set", remedy) for name, remedy in _REQUIRED.items() if not given[name]]
    findings += [
        _invalid(f"{name} is {period}", "Give a whole number, 1 or more.")
        for name, period in periods.items()
        if not str(period).isdecimal() or int(period) < 1
    ]
    if not isinstance(timeouts, Mapping) or not all(
        name in templates and str(minutes).isdecimal() for name, minutes in timeouts.items()
    ):
        remedy = f"Give a dictionary of whole minutes, for any of: {', '.join(templates)}."
        findings.append(_invalid(f"awx_timeout_minutes is {timeouts}", remedy))
    if not has_modules:
        remedy = "Run `ansible-galaxy collection install awx.awx`. The package ansible has it only up to version 13."
        findings.append(Finding("collections", "awx.awx is not installed", remedy, code="not_found"))
    return findings


def references(named: Mapping[str, Any], extra_credentials: Any) -> list[Reference]:
    """What the variables say that AWX has. The organization comes first."""
    given = [
        *((variable, named[variable]) for variable in _REFERENCES),
        *((_EXTRA, it) for it in names(extra_credentials)),
    ]
    return [Reference(variable, str(name), *_REFERENCES.get(variable, ())) for variable, name in given if name]


def check_references(
    wanted: Sequence[Mapping[str, str]], found: Sequence[Sequence[Mapping[str, Any]]]
) -> list[Finding]:
    """For each reference in `wanted`, `found` has what AWX has of that name."""
    pairs = [(Reference(**each), its) for each, its in zip(wanted, found, strict=True)]
    findings = [finding for pair in pairs for finding in _check_reference(*pair)]
    on_jobs = [it for each, its in pairs if each.variable in ("awx_machine_credential", _EXTRA) for it in its]
    # AWX tells vault credentials apart by their vault's id.
    types = {each["name"]: (each["credential_type"], each["inputs"].get("vault_id")) for each in on_jobs}
    uses = Counter(types.values())
    if twice := [name for name, its_type in types.items() if uses[its_type] > 1]:
        problem = f"a job takes one credential of each type, and {', '.join(twice)} share theirs"
        findings.append(_invalid(problem, "Take one out of awx_extra_credentials."))
    return findings


def store_credential(store: str, master_key: str | None, kubeconfig: str | None, lasting_paths: Any) -> Credential:
    """The secrets are texts, or None for a file that could not be read. No finding quotes them."""
    findings = [*_check_store(store), *_check_kubeconfig(kubeconfig)]
    try:
        key = KeySource(text=master_key, option="ACCELFLEET_MASTER_KEY or awx_master_key_file").read()
    except InvalidInput as error:
        return Credential([*findings, Finding("", f"config: {error}", "", code="invalid_input")])
    if not key:
        findings.append(_invalid("there is no master key", "Set ACCELFLEET_MASTER_KEY, or awx_master_key_file."))
    if findings or not key:
        return Credential(findings)
    inputs = {
        "store": store.strip(),
        "master_key": base64.b64encode(key).decode(),
        "kubeconfig": kubeconfig,
        "lasting_paths": ":".join(names(lasting_paths)),
    }
    # AWX never shows a secret again, so the description tells whether it has these. The key makes it unguessable.
    fingerprint = hashlib.sha256(json.dumps([inputs["master_key"], kubeconfig]).encode()).hexdigest()[:12]
    description = f"The hub and its master key. Fingerprint of the secrets: {fingerprint}"
    return Credential([], {name: value for name, value in inputs.items() if value}, description)


def backup_credential(file: str, text: str | None, found: Sequence[Mapping[str, Any]]) -> Credential:
    """`found` is the credential that AWX has, if any. With no inputs and no findings, that stays as it is."""
    import pyrage

    described = found[0]["description"] if found else _OPENS
    if found and not (text and described.startswith(_OPENS)):
        return Credential([])
    words = [word for line in (text or "").lstrip("\ufeff").splitlines() for word in line.partition("#")[0].split()]
    try:
        public = [str(pyrage.x25519.Identity.from_str(word).to_public()) for word in words or [""]]
    except pyrage.IdentityError:
        remedy = (
            "Name the fleet's in awx_backup_key_file, or make one there with `age-keygen -o` and keep a copy. "
            "To seal only to the inventory's backup_recipients, set awx_send_backup_key to false."
        )
        return Credential([_invalid(f"backups are sealed, and {file} holds no age key", remedy)])
    if lost := set(described.removeprefix(_OPENS).split()) - set(public):
        problem = f"AWX has the backup key of {', '.join(sorted(lost))}, which {file} lacks"
        remedy = "Add that key on a line before the others. If no backup needs it, delete the credential in AWX."
        return Credential([Finding("awx", problem, remedy, code="conflict")])
    return Credential([], {"backup_key": "\n".join(words)}, _OPENS + " ".join(public))


def names(value: Any) -> list[str]:
    """A list, or one text with commas. Names in AWX may have spaces."""
    value = structured(value)
    members = value if isinstance(value, list) else str(value or "").split(",")
    return list(dict.fromkeys(name for member in members if (name := str(member).strip())))


def recurrence(minutes: Any) -> str:
    """In the largest unit that fits: older AWX moves the start of an hourly rule, so that it fires every day."""
    frequency, unit = next(each for each in _FREQUENCIES.items() if int(minutes) % each[1] == 0)
    return f"{_START} RRULE:FREQ={frequency};INTERVAL={int(minutes) // unit}"


def _check_reference(reference: Reference, found: Sequence[Mapping[str, Any]]) -> Iterator[Finding]:
    variable, name, kind = reference.variable, reference.name, reference.kind
    if not found:
        remedy = f"Create it in AWX, or correct {variable}."
        yield Finding("awx", f"{variable} names {name}, which AWX does not have", remedy, code="not_found")
    elif len(found) > 1:
        yield _invalid(f"{variable} names {name}, and AWX has {len(found)} of that name", "Rename one there.")
    elif kind and found[0]["kind"] != kind:
        yield _invalid(f"{variable} names {name}, which is of another type", f"Name a credential of the kind {kind}.")


def _check_store(store: str) -> Iterator[Finding]:
    try:
        is_hub = isinstance(located(store), HubLocation) and "?" not in store
    except InvalidInput:
        is_hub = False
    if not is_hub:
        yield _invalid("awx_store is no hub, and a job's disk does not last", f"Give {SCHEME}NAMESPACE.")


def _check_kubeconfig(text: str | None) -> Iterator[Finding]:
    if text is None:
        yield _invalid("the file awx_store_kubeconfig cannot be read, or is empty", "Check its path.")
    if not text:
        return
    try:
        config = yaml.safe_load(text)
        parts = [dict(each[part]) for part in ("cluster", "user") for each in config[f"{part}s"]]
        current = config["current-context"]
    except (yaml.YAMLError, KeyError, TypeError, ValueError):
        parts, current = [], None
    if not current or len(parts) < 2:
        yield _invalid("awx_store_kubeconfig is no kubeconfig with a current context", _FLATTEN)
    elif len(parts) > 2:
        yield _invalid("awx_store_kubeconfig has other clusters or logins too, which every job would get", _FLATTEN)
    elif outside := [name for name in _OUTSIDE_THE_FILE if any(part.get(name) for part in parts)]:
        yield _invalid(f"awx_store_kubeconfig needs what a job lacks ({', '.join(outside)})", _FLATTEN)
    elif (expires := _expiry(parts[1])) and expires - datetime.now(UTC) < _SHORTEST_LOGIN:
        problem = f"the login in awx_store_kubeconfig lasts only until {expires.isoformat(timespec='seconds')}"
        yield _invalid(f"{problem}, and then every job fails", f"Give one that lasts over a week. {LASTING_LOGINS}")


def _expiry(user: dict[str, Any]) -> datetime | None:
    try:
        return login_expiry(str(user.get("token") or ""), content_of(user, "client-certificate"))
    except (ValueError, TypeError):
        return None


def _invalid(problem: str, remedy: str) -> Finding:
    return Finding("config", problem, remedy, code="invalid_input")


RULES: dict[str, Callable[..., Any]] = {
    "awx_settings": check_settings,
    "awx_wanted": references,
    "awx_references": check_references,
    "awx_credential": store_credential,
    "awx_backup_credential": backup_credential,
    "awx_recurrence": recurrence,
    "names": names,
}
