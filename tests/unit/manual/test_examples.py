"""Each example meets the code that would read it. tests/api/test_manual.py has those that need a cluster."""

import ast
import importlib
import importlib.util
import json
import re
import subprocess

import jinja2
import pytest
import yaml
from ansible.cli.playbook import PlaybookCLI
from ansible.parsing.splitter import parse_kv
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.registered_cluster import RegisteredCluster
from ansible_collections.accelfleet.core.plugins.module_utils._input import variables as settings
from ansible_collections.accelfleet.core.plugins.module_utils._input.locations import Findings
from ansible_collections.accelfleet.core.plugins.module_utils._input.manifests import read_manifests
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import config
from ansible_collections.accelfleet.core.plugins.module_utils._manifests.grants import file_edit
from ansible_collections.accelfleet.core.plugins.module_utils._manifests.site_files import Declared
from ansible_collections.accelfleet.core.plugins.module_utils._roles.addons import variables as addons
from ansible_collections.accelfleet.core.plugins.module_utils._roles.addons.documents import of_file
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.vpn_file import read_vpn
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.headroom_option import read_headroom

from tests.fleet import argument_spec
from tests.unit.calls import OURS, option_problems, returned
from tests.unit.fleet.granting import discovered
from tests.unit.hardware.nodes import gpu_node
from tests.unit.manual.pages import (
    PAGES,
    Example,
    commands,
    fenced,
    inline,
    internal_examples,
    is_kubeconfig,
    is_pod_spec,
    name_of,
)
from tests.unit.providers.devices.sites import ansible, hosts_of, secret, write
from tools.manual import source
from tools.manual.source import ROOT

YAML = [*fenced("yaml"), *internal_examples()]
TASKS = [each for each in YAML if isinstance(next(yaml.safe_load_all(each.text)), list)]
SPANS = [
    Example(f"{name_of(page)}: {span.content}", span.content)
    for page in PAGES
    for span in inline(page, "code_inline")
    if re.match(r"(make|ansible-playbook|ansible localhost|python -m) \S", span.content)
]


def check_against(spec, given):
    assert option_problems(spec, given) == []


def check_variables(variables):
    spec = {name: {"type": "raw"} for path in source.playbooks().values() for name in source.playbook_variables(path)}
    for role in source.roles().values():
        spec |= {name: {**option, "required": False} for name, option in role["options"].items()}
    check_against(spec, variables)
    assert config.read_user_config(variables.get("k3s_config", {}), "server", ())[1] == []
    assert settings.check_registries(variables.get("k3s_registries")) == []
    assert settings.read_version(variables.get("k3s_version", "stable"))[1] == []


def calls(example):
    """Each task, with its module's full name and options."""
    return [
        (task, name, options or {})
        for task in source.mappings(yaml.safe_load(example.text))
        if "hosts" not in task
        for name, options in task.items()
        if re.fullmatch(r"(accelfleet|ansible|awx|azure|community|google|kubernetes)\.\w+\.\w+", str(name))
    ]


@pytest.mark.parametrize("example", TASKS, ids=str)
def test_tasks_give_valid_options_and_read_only_what_is_returned(example):
    for task, name, options in calls(example):
        if not name.startswith(OURS):
            continue
        module = name.removeprefix(OURS)
        check_against(argument_spec(module), options)
        if "register" in task:
            known = {"results"} if "loop" in task else returned(module).keys()
            assert set(re.findall(rf"(?<![\w./-]){task['register']}\.(\w+)", example.text)) <= known
    for mapping in source.mappings(yaml.safe_load(example.text)):
        prefixes = tuple(f"{role}_" for role in source.roles())
        check_variables({name: value for name, value in mapping.get("vars", {}).items() if name.startswith(prefixes)})
        for value in mapping.values():
            if isinstance(value, str):
                jinja2.Environment().parse(value)


def test_ansible_takes_the_syntax_of_every_task_and_play(tmp_path):
    files = {}
    for example in TASKS:
        items = yaml.safe_load(example.text)
        plays = items if "hosts" in items[0] else [{"hosts": "localhost", "tasks": items}]
        files[re.sub(r"\W", "-", example.place) + ".yml"] = [plays]
    write(tmp_path, files)
    result = ansible("ansible-playbook", "--syntax-check", *(tmp_path / name for name in files))
    assert result.returncode == 0, result.stderr


def test_other_collections_modules_have_the_options_that_examples_give_them():
    others = [
        (name, options)
        for example in TASKS
        for _, name, options in calls(example)
        if not name.startswith(OURS) and isinstance(options, dict)
    ]
    docs = json.loads(ansible("ansible-doc", "--json", *{name for name, _ in others}).stdout)
    for name, given in others:
        options = docs[name]["doc"]["options"]
        assert given.keys() <= {each for key, option in options.items() for each in (key, *option.get("aliases", ()))}


def test_every_public_module_and_plugin_has_an_example_of_itself():
    lacking = [name for (_, name), plugin in source.plugins().items() if OURS + name not in (plugin["examples"] or "")]
    assert lacking == []


@pytest.mark.parametrize("example", [each for each in YAML if each not in TASKS], ids=str)
def test_files_and_variables_are_taken_by_what_reads_them(example, fleet):
    documents = [*yaml.safe_load_all(example.text)]
    first = documents[0]
    if "plugin" in first:
        plugin = source.plugins()["inventory", first["plugin"].removeprefix(OURS)]
        check_against({name: _as_spec(option) for name, option in plugin["doc"]["options"].items()}, first)
    elif first.get("kind") in ("GitRepository", "Deployment"):
        assert len(of_file(example.text, "example", Findings())) == len(documents)
    elif any(map(addons.is_list, first)):
        findings, lists = (
            Findings(),
            {name: addons.Variable(it, None) for name, it in first.items() if addons.is_list(name)},
        )
        items = [each for prefix in (addons.CHARTS, addons.FILES) for each in addons._entries(prefix, lists, findings)]
        assert len(items) == sum(len(first[name]) for name in lists) and not findings.faults
    elif first.get("kind") == "Grants":
        discovered(fleet, first["cluster"], gpu_node("gpu-1"))
        declared, findings = Declared(whole=True), Findings()
        declared.add_manifests(read_manifests(example.text, "example", findings), findings)
        with fleet.opened() as store:
            cluster = RegisteredCluster(store, first["cluster"])
            edit = file_edit(cluster, declared.grants[cluster.name], prune=True)
            assert cluster.planned(cluster.ledger(), edit).quotas and not findings.faults
    elif is_pod_spec(first) or is_kubeconfig(first):
        return  # tests/api/test_manual.py gives it to a real API server.
    elif first.keys() & {"platform", "kind", "cluster_profiles", "resources"}:
        write(fleet.folder / "files", {"example.yaml": example.text, "key.yaml": [_harbours_key()]})
        fleet.fleet_store()
        assert len(fleet.fleet_apply(src=[str(fleet.folder / "files")])["created"]) > 1
    elif "owners" in first:
        assert len(fleet.cluster_profile(name="a", **first)["profile"]["owners"]) == len(first["owners"])
    elif "headroom" in first:
        assert read_headroom(first["headroom"]) != read_headroom(None)
    elif "commands" in first:
        assert read_vpn("example", {"vpn.yaml": example.text, first["commands"]: ""}).image == first["image"]
    else:
        check_variables(first)


def _as_spec(option):
    return {key: option[key] for key in ("required", "choices") if key in option} | {"type": option.get("type", "raw")}


def _harbours_key():
    return secret("harbour-ssh", stringData={"privateKey": secret()["stringData"]["id"]})


@pytest.mark.parametrize("example", fenced("csv"), ids=str)
def test_each_row_of_a_spreadsheet_becomes_a_host(example, tmp_path):
    names = [row.partition(",")[0] for row in example.text.splitlines()[1:]]
    assert sorted(hosts_of(tmp_path, {"devices.csv": example.text})) == sorted(names)


def check_playbook_run(words):
    command = PlaybookCLI(words)
    command.init_parser()
    arguments = command.parser.parse_args(words[1:])
    for playbook in arguments.args:
        assert playbook.removeprefix(OURS) in source.playbooks() or playbook.endswith(".yml")
    check_variables(dict(each.split("=", 1) for each in arguments.extra_vars if not each.startswith("@")))


def check_make(words):
    makefile = (ROOT / "Makefile").read_text()
    for word in words[1:]:
        name, is_variable, _ = word.partition("=")
        if is_variable:
            assert re.search(rf"\$\({name}\b|\${{{name}\b", makefile + (ROOT / "tools/make-core-venv.sh").read_text())
        else:
            assert name in re.search(r"(?m)^\.PHONY: (.*)", makefile)[1].split()


def check_command(words):
    match words:
        case ["ansible-playbook", *_]:
            check_playbook_run(words)
        case ["ansible", "localhost", "-m", module, *arguments] if module.startswith(OURS):
            given = arguments[arguments.index("-a") + 1] if "-a" in arguments else ""
            check_against(
                argument_spec(module.removeprefix(OURS)), json.loads(given) if given[:1] == "{" else parse_kv(given)
            )
        case ["make", *_]:
            check_make(words)
        case ["python", "-m", module, *arguments]:
            assert importlib.util.find_spec(module)
            assert [each for each in arguments if each.startswith("tests/") and not (ROOT / each).exists()] == []
            if "ansible-playbook" in arguments:
                check_command(arguments[arguments.index("ansible-playbook") :])


@pytest.mark.parametrize("example", [*fenced("sh", "console"), *SPANS], ids=str)
def test_commands_name_playbooks_variables_and_targets_that_exist(example):
    subprocess.run(["sh", "-n"], input=example.text, text=True, check=True)
    for words in commands(example.text):
        check_command(words)


@pytest.mark.parametrize("example", fenced("python"), ids=str)
def test_python_imports_what_exists(example):
    imports = [node for node in ast.parse(example.text).body if isinstance(node, ast.ImportFrom)]
    modules = {alias.name: importlib.import_module(node.module) for node in imports for alias in node.names}
    assert modules and [name for name, module in modules.items() if not hasattr(module, name)] == []


@pytest.mark.parametrize(
    "command",
    [
        "make dmeo",
        "make onboard INVENTROY=a",
        "python -m tests.nothing",
        "ansible-playbook accelfleet.core.upgrades",
        "ansible-playbook accelfleet.core.upgrade -e upgrade_verison=v1.34",
        "ansible-playbook accelfleet.core.upgrade -e upgrade_drain_timeout=soon",
        "ansible-playbook accelfleet.core.upgrade --chekc",
        "ansible localhost -m accelfleet.core.audit_info -a sinse=7d",
    ],
)
def test_a_slip_in_a_command_would_be_found(command):
    with pytest.raises((AssertionError, SystemExit)):
        check_command(command.split())
