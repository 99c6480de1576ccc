"""The roles and playbooks as data: their tasks, their Jinja, and the task files that they name."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import PurePosixPath

import jinja2
import yaml
from jinja2 import nodes

from tests.unit.calls import OURS
from tools.manual.source import ROOT, mappings

JINJA = jinja2.Environment()
CONDITIONS = ("when", "changed_when", "failed_when", "until", "that")
TASK_LISTS = ("pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always")
# How a step of the site role names roles/ROLE/tasks/FILE.yml.
STEP = re.compile(r"(\w+)/([\w/]+)")


class _Loader(yaml.CSafeLoader):
    """Leaves out what is marked unsafe, which is no template."""


_Loader.add_constructor("!unsafe", lambda *_: "")


@dataclass(frozen=True)
class Source:
    """A YAML file, by its path from the repository's root."""

    path: str
    text: str

    @cached_property
    def document(self):
        return yaml.load(self.text, _Loader)

    @property
    def role(self):
        parts = self.path.split("/")
        return parts[1] if parts[0] == "roles" else None

    @cached_property
    def tasks(self):
        return [*_tasks(self.document)] if isinstance(self.document, list) else []

    @cached_property
    def calls(self):
        """Each task that calls a module of ours, with that module's name and options."""
        return [
            (task, key.removeprefix(OURS), options or task.get("args") or {})
            for task in self.tasks
            for key, options in task.items()
            if key.startswith(OURS)
        ]

    @cached_property
    def templates(self):
        return [*_templates(self.document)]

    @cached_property
    def trees(self):
        return [JINJA.parse(template) for template in self.templates]

    def find(self, kind):
        return [node for tree in self.trees for node in tree.find_all(kind)]


def read_all():
    patterns = (
        "playbooks/**/*.yml",
        *(f"roles/*/{part}/**/*.yml" for part in ("tasks", "handlers", "vars", "defaults")),
    )
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return [Source(str(path.relative_to(ROOT)), path.read_text()) for path in paths]


def _tasks(items):
    for item in items:
        yield item
        for key in TASK_LISTS:
            yield from _tasks(item.get(key) or ())


def _templates(node, is_condition=False):
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _templates(key)
            yield from _templates(value, key in CONDITIONS)
    elif isinstance(node, list):
        for item in node:
            yield from _templates(item, is_condition)
    elif isinstance(node, str) and ("{{" in node or "{%" in node):
        yield node
    elif isinstance(node, str) and is_condition:
        yield "{{ " + node + " }}"


def expressions(template):
    """What stands between each pair of delimiters, without its layout."""
    inside = []
    for _, kind, text in JINJA.lex(template):
        if kind in ("variable_end", "block_end"):
            yield " ".join("".join(inside).split())
        inside = [] if kind in ("variable_begin", "block_begin") else [*inside, text]


def attribute_path(node):
    """`a.b['c']` as [a, b, c], with None for a key that is computed. `hostvars[host].a` is `a`."""
    if isinstance(node, nodes.Name):
        return [node.name]
    if not isinstance(node, nodes.Getattr | nodes.Getitem):
        return [None]
    key = node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)
    path = [*attribute_path(node.node), key]
    return path[2:] if path[0] == "hostvars" and len(path) > 2 else path


def named_task_files(source, variables):
    """Paths, with `*` for what a template fills in. `variables` are the role's, of which one may hold the name."""
    for task in source.tasks:
        for key, value in task.items():
            action = key.removeprefix("ansible.builtin.")
            if action in ("include_tasks", "import_tasks"):
                name = _pattern(value["file"] if isinstance(value, dict) else value, variables)
                if name != "*":  # A file of the user's.
                    yield f"roles/{source.role}/tasks/{name}" if source.role else _beside(source, name)
            elif action == "import_playbook":
                yield _beside(source, value)
            elif action in ("include_role", "import_role") and value["name"].startswith(OURS):
                if (role := _pattern(value["name"].removeprefix(OURS), {})) != "*":
                    yield task_file(role, _pattern(value.get("tasks_from", "main"), variables))
            elif action == "roles":
                names = (each if isinstance(each, str) else each["role"] for each in value)
                yield from (task_file(name.removeprefix(OURS), "main") for name in names)
    yield from _steps(source)


def _steps(source):
    for mapping in mappings(source.document):
        if mapping.keys() == {"role", "tasks"}:
            yield task_file(mapping["role"], mapping["tasks"])
    written = [mapping.get("tasks") for mapping in mappings(source.document)]
    computed = [
        getattr(pair.value, "value", None)
        for pair in source.find(nodes.Pair)
        if getattr(pair.key, "value", None) == "tasks"
    ]
    for name in written + computed:
        if isinstance(name, str) and (step := STEP.fullmatch(name)):
            yield task_file(*step.groups())


def task_file(role, name):
    return f"roles/{role}/tasks/{name.removesuffix('.yml')}.yml"


def _beside(source, name):
    return str(PurePosixPath(source.path).parent / name)


def _pattern(name, variables):
    if variable := re.fullmatch(r"\{\{ (\w+) \}\}", name):
        name = variables.get(variable[1], name)
    return re.sub(r"\{\{.*?\}\}", "*", name, flags=re.DOTALL)


def matching(sources, pattern):
    return [source for source in sources if fnmatch(source.path, pattern)]
