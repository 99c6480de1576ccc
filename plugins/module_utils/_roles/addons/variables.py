"""From a cluster's variables to its add-ons. No message quotes a value that could be a secret."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

from ..._base.downloads import without_login
from ..._base.errors import InvalidInput
from ..._base.names import shown, suggestion
from ..._input.files import MANIFESTS
from ..._input.locations import Findings, Place
from ..._input.variables import TRUTH, items, structured
from ..._kube.helm_commands import Source
from ..._kube.objects import Manifest
from . import documents, local_charts
from .model import Addon, Chart, Manifests, Wanted

CHARTS, FILES, OF_K3S_ANSIBLE = "addons_charts", "addons_manifests", "extra_manifests"
SETTINGS = ("addons_prune", "addons_timeout", "addons_settle")
_COMMON = ("name", "namespace", "needs", "timeout", "wait", "take_over", "show_values", "images_in_bundle")
_KEYS = {
    CHARTS: (*_COMMON, "chart", "repo", "version", "values", "username", "password", "plain_http"),
    FILES: (*_COMMON, "src", "template"),
}
_SOURCES = {CHARTS: ("chart",), FILES: ("src", "template")}
_NAME = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?")
_LONGEST_NAME, _LONGEST_NAMESPACE = 53, 63
_VERSION = re.compile(r"v?\d+\.\d+\.\d+([+-][\w.+-]+)?", re.ASCII)
# What charts may need, and what needs none.
_GROUNDWORK = re.compile(
    "Namespace|Secret|ConfigMap|ServiceAccount|(Cluster)?Role(Binding)?|CustomResourceDefinition|"
    "PersistentVolume(Claim)?|(Storage|Priority|Runtime)Class|NetworkPolicy|HelmChartConfig"
)


class Files(Protocol):
    """The controller's files, as the host that has a variable sees them. Each raises InvalidInput."""

    def find(self, name: str) -> Path: ...
    def read(self, path: Path) -> str: ...
    def render(self, path: Path) -> str: ...


@dataclass(frozen=True)
class Variable:
    value: Any
    files: Files


@dataclass
class _Entry:
    """`variable` is the one that names its source."""

    variable: str
    files: Files
    keys: dict[str, Any] = field(repr=False)

    def text(self, key: str) -> str | None:
        if not isinstance(value := self.keys.get(key), str | None):
            raise InvalidInput(f"{key} is no text. Quote it.")
        return (value or "").strip() or None

    def name(self, key: str, longest: int, default: str = "") -> str:
        if not _NAME.fullmatch(name := self.text(key) or default) or len(name) > longest:
            raise InvalidInput(f"{key} is {shown(name)}. Use at most {longest} small letters, digits and '-'.")
        return name

    def flag(self, key: str, default: bool = False) -> bool:
        return _flag(key, self.keys.get(key), default)


def is_list(name: str) -> bool:
    return name.startswith((CHARTS, FILES))


def read(variables: Mapping[str, Variable], settings: Mapping[str, Any]) -> Wanted:
    """Raises InvalidInput with every fault."""
    findings, addons = Findings(), list[Chart | Manifests]()
    timeout = _seconds("addons_timeout", settings["addons_timeout"], 1)
    for prefix, build in ((CHARTS, _chart), (FILES, _manifests)):
        for name, entry in _merged(prefix, variables, findings).items():
            try:
                addons.append(build(entry, _common(entry, timeout), findings))
            except InvalidInput as error:
                findings.fault(Place(entry.variable, shown(name)), str(error))
    theirs, spared, former = _of_k3s_ansible(variables.get(OF_K3S_ANSIBLE), addons, timeout, findings)
    findings.raise_faults()
    prune, settle = _flag("addons_prune", settings["addons_prune"]), settings["addons_settle"]
    ordered = in_order([*addons, *theirs])
    return Wanted(ordered, prune, _seconds("addons_settle", settle, 0), timeout, spared, former, findings.warnings)


def in_order(addons: Sequence[Chart | Manifests]) -> list[Chart | Manifests]:
    """Groundwork, charts, and the other manifests. What one `needs` is pulled ahead of it."""

    def rank(addon: Addon) -> int:
        if not isinstance(addon, Manifests):
            return 1
        return 0 if all(_GROUNDWORK.fullmatch(each["kind"]) for each in addon.objects) else 2

    def place(addon: Chart | Manifests, trail: tuple[Addon, ...]) -> None:
        if any(each is addon for each in trail):
            circle = " needs ".join(each.name for each in (*trail, addon))
            raise InvalidInput(f"The add-ons wait for each other: {circle}. Take one out of `needs`.")
        for name in () if addon.key in ordered else addon.needs:
            if not (needed := [each for each in ranked if each.name == name and each is not addon]):
                hint = suggestion(name, (each.name for each in ranked if each is not addon))
                raise InvalidInput(f"The add-on {addon.name} needs {shown(name)}, which this cluster lacks. {hint}")
            for each in needed:
                place(each, (*trail, addon))
        ordered.setdefault(addon.key, addon)

    ranked, ordered = sorted(addons, key=rank), dict[str, Chart | Manifests]()
    for addon in ranked:
        place(addon, ())
    return list(ordered.values())


def _merged(prefix: str, variables: Mapping[str, Variable], findings: Findings) -> dict[str, _Entry]:
    """An item without a source amends the one of its name that has it, whichever variable comes first."""
    entries, amendments = dict[str, _Entry](), []
    for entry in _entries(prefix, variables, findings):
        name = entry.keys["name"]
        if not any(entry.keys.get(key) for key in _SOURCES[prefix]):
            amendments.append(entry)
        elif (first := entries.setdefault(name, entry)) is not entry:
            remedy = f"To amend that one, leave out {' and '.join(_SOURCES[prefix])}."
            findings.fault(Place(entry.variable, shown(name)), f"is also in {first.variable}. {remedy}")
    for amendment in amendments:
        if entry_of_name := entries.get(name := amendment.keys["name"]):
            entry_of_name.keys = _overlaid(entry_of_name.keys, amendment.keys)
            entry_of_name.variable += f" with {amendment.variable}"
        else:
            problem = (
                f"has no {' or '.join(_SOURCES[prefix])}, and amends no other item. Give it one, or mend its name."
            )
            findings.missing(Place(amendment.variable, shown(name)), problem)
    return entries


def _entries(prefix: str, variables: Mapping[str, Variable], findings: Findings) -> Iterator[_Entry]:
    for variable in sorted(name for name in variables if name.startswith(prefix)):
        given = structured(variables[variable].value) or []
        if not isinstance(given, list):
            findings.unreadable(Place(variable), "is no list. Start each add-on with `- name:`.")
            continue
        for number, item in enumerate(given, 1):
            place = Place(variable, f"item {number}")
            if not isinstance(item, dict) or not isinstance(item.get("name"), str):
                findings.unreadable(place, "has no name. Start each add-on with `- name:`.")
            elif unknown := [str(key) for key in item if key not in _KEYS[prefix]]:
                findings.unreadable(place, f"has the key {shown(unknown[0])}. {suggestion(unknown[0], _KEYS[prefix])}")
            else:
                keys = {key: structured(it) if key == "values" else it for key, it in item.items() if it is not None}
                yield _Entry(variable, variables[variable].files, keys)


def _overlaid(base: Any, over: Any) -> Any:
    """As Helm merges files of values."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return {**base, **{key: _overlaid(base.get(key), value) for key, value in over.items()}}


def _common(entry: _Entry, timeout: int) -> dict[str, Any]:
    return {
        "name": entry.name("name", _LONGEST_NAME),
        "needs": items(entry.keys.get("needs")),
        "timeout": _seconds("timeout", entry.keys.get("timeout", timeout), 1),
        "wait": entry.flag("wait", True),
        "take_over": entry.flag("take_over"),
        "show_values": entry.flag("show_values"),
        "images_in_bundle": entry.flag("images_in_bundle", True),
    }


def _chart(entry: _Entry, common: Mapping[str, Any], _: Findings) -> Chart:
    chart, repo, version = entry.text("chart") or "", entry.text("repo"), entry.text("version")
    if version and not _VERSION.fullmatch(version):
        raise InvalidInput(f"version is {shown(version)}. Give one whole version, such as 1.2.3, and no range.")
    if not isinstance(values := entry.keys.get("values") or {}, dict):
        raise InvalidInput("values is no dictionary. Write it as YAML keys and values.")
    source: Source | Path
    if repo or "://" in chart:
        source = _source(entry, chart, repo, version)
        digest = local_charts.digest_of(source.chart.rpartition("/")[2])
    else:
        try:
            source = entry.files.find(chart)
        except InvalidInput as error:
            raise InvalidInput(f"{error} For a chart from a repository, give its URL as repo.") from None
        own, digest = local_charts.read(source)
        if version and version.lstrip("v") != own.lstrip("v"):
            raise InvalidInput(
                f"version is {version}, but {source} is {own}. Leave version out, or name another chart."
            )
        version = own
    namespace = entry.name("namespace", _LONGEST_NAMESPACE, common["name"])
    # As Helm will store them.
    values = json.loads(json.dumps(values, default=str))
    return Chart(**common, namespace=namespace, source=source, version=version, digest=digest, values=values)


def _source(entry: _Entry, chart: str, repo: str | None, version: str | None) -> Source:
    if repo and "://" in chart:
        raise InvalidInput("has a URL as its chart, and a repo too. Leave repo out.")
    if not re.fullmatch(r"(https?|oci)://[^\s/\[\]]+(/\S*)?", repo or chart):
        raise InvalidInput(f"{'repo' if repo else 'chart'} is no URL that starts with https://, http:// or oci://.")
    url = urlsplit(repo or chart)
    if re.search(r":\D", url.netloc.rpartition("@")[2]):
        raise InvalidInput("has a port or a login in its URL that cannot be read. If a login, percent-encode it.")
    username = entry.text("username") or unquote(url.username or "") or None
    password = entry.text("password") or unquote(url.password or "") or None
    if bool(username) != bool(password):
        raise InvalidInput("has half a login. Give both username and password.")
    chart, repo = without_login(chart), repo and without_login(repo).rstrip("/")
    if repo and url.scheme == "oci":
        chart, repo = f"{repo}/{chart}", None
    elif repo:
        # As it is written after `helm repo add`.
        chart = chart.rpartition("/")[2]
    elif url.scheme != "oci" and (username or url.query):
        raise InvalidInput("has a login or a query for an archive's URL. Name its repo, or a copy on the controller.")
    return Source(chart, repo, version, username, password, entry.flag("plain_http"))


def _manifests(entry: _Entry, common: Mapping[str, Any], findings: Findings) -> Manifests:
    src, template, faults = entry.text("src"), entry.text("template"), len(findings.faults)
    if src and template:
        raise InvalidInput("has both src and template. Keep one.")
    if "://" in (name := src or template or ""):
        raise InvalidInput("names a URL. Keep a copy with your inventory, so that every site gets the same.")
    objects = _objects(entry.files, path := entry.files.find(name), bool(template), findings)
    if src and not objects and len(findings.faults) == faults:
        raise InvalidInput(f"{path} has no object. To remove the add-on, take it off the list and set addons_prune.")
    return Manifests(**common, namespace=entry.name("namespace", _LONGEST_NAMESPACE, "default"), objects=objects)


def _objects(files: Files, path: Path, is_template: bool, findings: Findings) -> list[Manifest]:
    endings = (*MANIFESTS, ".j2") if is_template else MANIFESTS
    within = (each for each in path.rglob("*") if each.suffix.lower() in endings and each.name[0] != ".")
    return [
        each
        for file in (sorted(within) if path.is_dir() else [path])
        for each in documents.of_file(files.render(file) if is_template else files.read(file), str(file), findings)
    ]


def _of_k3s_ansible(
    variable: Variable | None, others: Sequence[Addon], timeout: int, findings: Findings
) -> tuple[list[Manifests], list[str], list[str]]:
    """The add-ons, the keys of those whose file is missing, and the others' files. K3s overwrote, and never waited."""
    addons, spared, former = list[Manifests](), [], []
    if not variable or not (given := structured(variable.value)):
        return [], [], []
    for file in map(str, given if isinstance(given, list) else [given]):
        name = re.sub("[^a-z0-9]+", "-", Path(file).stem.lower())[:_LONGEST_NAME].strip("-") or "extra"
        place = Place(OF_K3S_ANSIBLE, shown(file))
        if any(each.key == f"manifest.{name}" for each in (*others, *addons)):
            findings.fault(place, f"would be the add-on {name}, which another manifest is. Rename one.")
            continue
        try:
            path = variable.files.find(file)
            objects = _objects(variable.files, path, False, findings)
        except InvalidInput as error:
            findings.warn(place, f"{error} It is left as the cluster has it.")
            spared.append(f"manifest.{name}")
            continue
        of_k3s: dict[str, Any] = {"namespace": "default", "wait": False, "take_over": True, "images_in_bundle": False}
        addons.append(Manifests(name=name, timeout=timeout, objects=objects, **of_k3s))
        former.append(Path(file).name)
    return addons, spared, former


def _flag(name: str, value: Any, default: bool = False) -> bool:
    if (found := default if value in (None, "") else TRUTH.get(str(value).strip().lower())) is None:
        raise InvalidInput(f"{name} is neither true nor false.")
    return found


def _seconds(name: str, value: Any, least: int) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", str(value).strip()) or int(value) < least:
        raise InvalidInput(f"{name} is {shown(str(value))}. Give a whole number of seconds, from {least}.")
    return int(value)
