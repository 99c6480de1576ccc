"""What the roles and playbooks ask of Python is checked here, before any of it runs."""

import importlib
import inspect
import pkgutil
import re
from functools import cache

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._roles import rules
from jinja2 import nodes

from tests.fleet import MODULE_FILES, argument_spec
from tests.unit.calls import OURS, option_problems, returned
from tests.unit.manual.pages import fenced
from tests.unit.roles.sources import (
    JINJA,
    Source,
    attribute_path,
    expressions,
    matching,
    named_task_files,
    read_all,
    task_file,
)
from tools.manual.source import ROOT

SOURCES = read_all()
LONGEST_EXPRESSION = 250
LONGEST_MAIN = 60
SLOW_MODULES = {"ansible.builtin.apt", "ansible.builtin.dnf", "ansible.builtin.reboot"}


def rule_calls(source):
    return [node for node in source.find(nodes.Filter) if node.name == f"{OURS}decide"]


def check_rules(source):
    for call in rule_calls(source):
        name = getattr(call.args[0], "value", None)
        keys = (
            [getattr(pair.key, "value", None) for pair in call.node.items] if type(call.node) is nodes.Dict else [None]
        )
        if name not in rules._RULES:
            yield f"there is no rule {name}"
        elif None in keys:
            yield f"the input of the rule {name} is not a dictionary with its keys written out"
        else:
            yield from _binding(f"the rule {name}", rules._RULES[name], [], keys)


def _binding(subject, function, positional, keywords):
    try:
        inspect.signature(function).bind(*positional, **dict.fromkeys(keywords))
    except TypeError as error:
        yield f"{subject}: {error}"


@cache
def plugins(package, kind):
    """The filters or tests of a package, by name."""
    parent = importlib.import_module(f"{package}.plugins.{kind}")
    modules = [
        importlib.import_module(each.name) for each in pkgutil.iter_modules(parent.__path__, f"{parent.__name__}.")
    ]
    holders = [getattr(module, f"{kind.title()}Module")() for module in modules]
    return {name: function for holder in holders for name, function in getattr(holder, f"{kind}s")().items()}


def check_plugins(source):
    for kind, node_type in (("filter", nodes.Filter), ("test", nodes.Test)):
        ours = plugins("ansible_collections.accelfleet.core", kind)
        built_in = {*getattr(JINJA, f"{kind}s"), *plugins("ansible", kind)}
        for node in source.find(node_type):
            name = node.name.removeprefix("ansible.builtin.")
            if name.startswith(OURS) and (function := ours.get(name.removeprefix(OURS))):
                keywords = [each.key for each in node.kwargs]
                yield from _binding(f"the {kind} {name}", function, [node.node, *node.args], keywords)
            elif name.startswith(OURS) or ("." not in name and name not in built_in):
                yield f"there is no {kind} {name}"
    for call in source.find(nodes.Call):
        if getattr(call.node, "name", None) in ("lookup", "query", "q"):
            name = getattr(call.args[0], "value", "")
            file = name.removeprefix(OURS).replace(".", "/")
            if name.startswith(OURS) and not (ROOT / f"plugins/lookup/{file}.py").exists():
                yield f"there is no lookup {name}"


def check_options(source):
    for _, module, options in source.calls:
        if module not in MODULE_FILES:
            yield f"there is no module {module}"
        elif not isinstance(options, dict):
            yield f"{module}: its options are not written out"
        else:
            yield from (f"{module}: {problem}" for problem in option_problems(argument_spec(module), options))


def registered(sources):
    """For each variable that only our modules fill, what they return. Any file may read it."""
    ours, others = {}, set()
    for source in sources:
        # internal.timed returns what another collection's module does.
        modules = {id(task): it for task, it, _ in source.calls if it in MODULE_FILES and it != "internal.timed"}
        for task in source.tasks:
            if "register" in task and id(task) in modules:
                looped = {"results": {}} if "loop" in task else {}
                ours.setdefault(task["register"], {}).update(returned(modules[id(task)]) | looped)
            else:
                others.update([task.get("register")], task.get("ansible.builtin.set_fact", ()))
    return {name: described for name, described in ours.items() if name not in others}


def check_results(source):
    results = _registered_anywhere() | registered([] if source in SOURCES else [source])
    for node in source.find((nodes.Getattr, nodes.Getitem)):
        name, *keys = attribute_path(node)
        described = results.get(name)
        for key in keys:
            if described is None or not isinstance(key, str) or (key not in described and hasattr(dict, key)):
                break
            if key not in described:
                yield f"{key} of {name} is not in its module's RETURN"
                break
            described = described[key].get("contains")


@cache
def _registered_anywhere():
    return registered(SOURCES)


def task_files(source):
    files = matching(SOURCES, f"roles/{source.role}/vars/*")
    return [*named_task_files(source, {name: it for each in files for name, it in (each.document or {}).items()})]


def check_task_files(source):
    return (f"there is no {pattern}" for pattern in task_files(source) if not matching(SOURCES, pattern))


def check_lengths(source):
    if source.path.endswith("/tasks/main.yml") and (lines := len(source.text.splitlines())) > LONGEST_MAIN:
        yield f"{lines} lines do not fit on a screen"
    for template in source.templates:
        for expression in expressions(template):
            if len(expression) > LONGEST_EXPRESSION:
                yield f"an expression of {len(expression)} characters belongs in Python: {expression[:60]}"


def check_timing(source):
    """The rollout cannot set a slow site aside for a wait that it does not see."""
    return (f"{name} belongs in internal.timed" for task in source.tasks for name in task if name in SLOW_MODULES)


def problems(source):
    checks = (check_rules, check_plugins, check_options, check_results, check_task_files, check_lengths, check_timing)
    return sorted({problem for check in checks for problem in check(source)})


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.path)
def test_a_file_calls_only_what_exists_as_it_must_be_called(source):
    if found := problems(source):
        pytest.fail("\n".join(found), pytrace=False)


def quoted_in(*patterns):
    texts = (path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    return {word for text in texts for word in re.findall(r'"([\w./]+)"', text)}


def test_every_rule_is_used():
    used = {getattr(call.args[0], "value", None) for source in SOURCES for call in rule_calls(source)}
    assert sorted(rules._RULES.keys() - used - quoted_in("plugins/filter/*.py")) == []


def test_every_internal_module_is_used():
    used = {module for source in SOURCES for _, module, _ in source.calls}
    used |= {name.removeprefix(OURS) for name in quoted_in("plugins/action/**/*.py", "plugins/plugin_utils/**/*.py")}
    used |= set(re.findall(rf"action_plugin: {OURS}([\w.]+)", (ROOT / "meta/runtime.yml").read_text()))
    assert [name for name in MODULE_FILES if name.startswith("internal.") and name not in used] == []


def test_every_task_file_is_reached():
    waiting = [source.path for source in SOURCES if re.fullmatch(r"playbooks/\w+\.yml", source.path)]
    for path in ROOT.glob("roles/*/meta/argument_specs.yml"):
        waiting += [task_file(path.parts[-3], entry) for entry in yaml.safe_load(path.read_text())["argument_specs"]]
    # The manual's plays.
    for example in fenced("yaml"):
        if "tasks_from" in example.text:
            waiting += named_task_files(Source("playbooks/example.yml", example.text), {})
    # Steps that Python plans.
    waiting += [
        task_file(*name.split("/", 1)) for name in quoted_in("plugins/module_utils/_roles/**/*.py") if "/" in name
    ]
    reached = set()
    while waiting:
        for source in set(matching(SOURCES, waiting.pop())) - reached:
            reached.add(source)
            waiting += task_files(source)
    runnable = matching(SOURCES, "roles/*/tasks/*") + matching(SOURCES, "playbooks/*")
    assert [source.path for source in runnable if source not in reached] == []


SLIPS = {
    "no rule nothing": """when: "{} | accelfleet.core.decide('nothing')" """,
    "argument: 'value'": """when: "{} | accelfleet.core.decide('names')" """,
    "argument 'more'": """when: "{'value': 1, 'more': 2} | accelfleet.core.decide('names')" """,
    "keys written out": "when: given | accelfleet.core.decide('names')",
    "no filter accelfleet.core.nothing": "when: 1 | accelfleet.core.nothing",
    "no filter lenght": "when: names | lenght",
    "no test turthy": "when: names is turthy",
    "argument 'card'": "when: 1 | accelfleet.core.mig_layout(card='A100')",
    "no lookup accelfleet.core.nothing": "when: lookup('accelfleet.core.nothing')",
    "no module nothing": "accelfleet.core.nothing:",
    "no option nmae": "accelfleet.core.cluster: {nmae: '{{ a }}'}",
    "missing required arguments: name": "accelfleet.core.cluster:",
    "value of state must be": "accelfleet.core.cluster: {name: a, state: gone}",
    "nodes of found is not": "{accelfleet.core.cluster_info: {}, register: found, until: 'hostvars[a].found.nodes'}",
    "no roles/report/tasks/nothing.yml": "ansible.builtin.include_tasks: nothing.yml",
    "no roles/k3s/tasks/nothing.yml": "ansible.builtin.import_role: {name: accelfleet.core.k3s, tasks_from: nothing}",
    "no roles/reset/tasks/nothing.yml": "vars: {site_steps: [{tasks: reset/nothing, name: Nothing}]}",
    "belongs in Python": "when: " + " or ".join(["something"] * 25),
    "belongs in internal.timed": "ansible.builtin.reboot:",
    "do not fit on a screen": "name: Long" + "\n" * 61,
}


@pytest.mark.parametrize(("said", "task"), SLIPS.items(), ids=SLIPS)
def test_a_slip_would_be_found(said, task):
    (problem,) = problems(Source("roles/report/tasks/main.yml", f"- {task}"))
    assert said in problem
