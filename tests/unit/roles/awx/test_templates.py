"""What AWX accepts without a look: that a template's questions, playbook and inventory mean something."""

import re

import pytest
import yaml

from tests.fleet import REPOSITORY
from tests.lab.awx_jobs import SET_UP, TEMPLATES

from .refusals import playbooks_in

_ROLE = re.compile(r"(?:^\s*-|name:|role:) accelfleet\.core\.(\w+)(?:$|[,}])", re.MULTILINE)


def roles_used(text, found):
    for role in set(_ROLE.findall(text)) - found:
        found.add(role)
        roles_used("".join(path.read_text() for path in REPOSITORY.glob(f"roles/{role}/tasks/**/*.yml")), found)
    return found


def variables_of(playbook):
    """The options of the roles that it runs, and what it describes at its head and reads itself."""
    text = (REPOSITORY / playbook).read_text()
    options = {name: {} for name in re.findall(r"^# (\w+):", text, re.MULTILINE) if text.count(name) > 1}
    for role in roles_used(text, set()):
        specs = yaml.safe_load((REPOSITORY / f"roles/{role}/meta/argument_specs.yml").read_text())
        options |= specs["argument_specs"]["main"]["options"]
    return options


@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
def test_each_question_sets_a_variable_of_its_playbook(template):
    options = variables_of(template["playbook"])
    assert template.get("extra_vars", {}).keys() <= options.keys()
    for question in template.get("survey", ()):
        option = options[question["variable"]]
        if option.get("type") == "bool":
            assert question["choices"] == ["false", "true"]
        if option.get("type") == "int":
            assert question["type"] == "integer"
        if "default" in question and "default" in option:
            assert question["default"] == str(option["default"]).lower()


def test_every_playbook_has_a_template_and_awx_finds_it():
    ours = {f"playbooks/{path.name}" for path in REPOSITORY.glob("playbooks/*.yml")} - {"playbooks/awx_setup.yml"}
    assert {template["playbook"] for template in TEMPLATES.values()} == ours
    assert ours <= set(playbooks_in(REPOSITORY))


def test_each_inventory_plugin_has_a_source_that_it_accepts():
    paths = [REPOSITORY / each["source_path"] for each in SET_UP["awx_inventories"] if "source_path" in each]
    plugins = sorted(path.stem for path in REPOSITORY.glob("plugins/inventory/*.py"))
    assert [(path.suffixes, yaml.safe_load(path.read_text())) for path in sorted(paths)] == [
        ([f".{plugin}", ".yml"], {"plugin": f"accelfleet.core.{plugin}"}) for plugin in plugins
    ]


def test_the_credential_sets_only_variables_that_the_code_reads():
    code = "".join(path.read_text() for path in REPOSITORY.glob("plugins/module_utils/**/*.py"))
    types = SET_UP["awx_credential_type"], SET_UP["awx_backup_key_type"]
    assert [name for each in types for name in each["injectors"]["env"] if f'"{name}"' not in code] == []
