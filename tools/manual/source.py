"""What the collection says of itself, as Ansible's own documentation loader reads it."""

import json
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import jinja2.nodes
import yaml

ROOT = Path(__file__).parents[2]
COLLECTION = "accelfleet.core"
Doc = dict[str, Any]


@cache
def everything() -> dict[str, dict[str, Doc]]:
    """By kind (module, role, inventory and so on) and short name."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    result = subprocess.run(
        [Path(sys.executable).with_name("ansible-doc"), "--metadata-dump", COLLECTION],
        env=environment | {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / ".dev")},
        cwd="/",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise SystemExit(f"ansible-doc cannot read the collection:\n{result.stderr}")
    found = {
        kind: {
            name.removeprefix(f"{COLLECTION}."): doc
            for name, doc in sorted(docs.items())
            if name.startswith(COLLECTION)
        }
        for kind, docs in json.loads(result.stdout)["all"].items()
    }
    return {kind: docs for kind, docs in found.items() if docs}


def plugins() -> dict[tuple[str, str], Doc]:
    """The public modules and plugins, by kind and name. Each has `doc`, `examples` and `return`."""
    return {
        (kind, name): _with_own_options(plugin) if kind == "callback" else plugin
        for kind, docs in everything().items()
        if kind != "role"
        for name, plugin in docs.items()
        if not name.startswith("internal.") and not plugin["doc"]["short_description"].endswith("(internal)")
    }


def _with_own_options(plugin: Doc) -> Doc:
    """Those that it takes over from Ansible's default callback differ from release to release."""
    doc = plugin["doc"]
    text = Path(doc["filename"]).read_text()
    return plugin | {
        "doc": doc | {"options": {name: it for name, it in doc["options"].items() if f"\n  {name}:" in text}}
    }


@cache
def roles() -> dict[str, Doc]:
    """Read from the file, since ansible-doc sorts the variables, and their order there tells a reader more."""
    specs = {name: ROOT / "roles" / name / "meta/argument_specs.yml" for name in everything()["role"]}
    return {name: yaml.safe_load(path.read_text())["argument_specs"]["main"] for name, path in specs.items()}


def playbooks() -> dict[str, Path]:
    return {path.stem: path for path in sorted(ROOT.glob("playbooks/*.yml"))}


def playbook_variables(path: Path) -> dict[str, str]:
    """A playbook with no role has no spec, and lists its variables in comments at its top."""
    return dict(re.findall(rf"(?m)^# ({path.stem}_\w+): (.+)$", path.read_text()))


def published() -> set[str]:
    """The names that `set_stats` gives to results."""
    files = [*ROOT.glob("playbooks/**/*.yml"), *ROOT.glob("roles/*/tasks/**/*.yml")]
    texts = [text for path in files if "set_stats" in (text := path.read_text())]
    return {
        name
        for text in texts
        for mapping in mappings(yaml.safe_load(text))
        for name in _keys(mapping.get("ansible.builtin.set_stats", {}).get("data", {}))
    }


def _keys(data: Doc | str) -> list[str]:
    """Of a mapping, or of the first one that a template spells out."""
    if isinstance(data, dict):
        return [*data]
    literal = jinja2.Environment().parse(data).find(jinja2.nodes.Dict)
    return [pair.key.as_const() for pair in literal.items] if literal else []


def mappings(node: Any) -> list[Doc]:
    """Every mapping in a YAML document, at any depth."""
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return [*([node] if isinstance(node, dict) else []), *(each for child in children for each in mappings(child))]


def fleet_group() -> list[str]:
    return yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]["fleet"]
