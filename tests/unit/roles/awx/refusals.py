"""What AWX's API refuses in the objects that the role sends, after its source of October 2024."""

import os
import re
from pathlib import Path

import jinja2
from dateutil.rrule import rrulestr
from jinja2.sandbox import ImmutableSandboxedEnvironment

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_FIELD_KEYS = {"id", "label", "type", "format", "choices", "help_text", "multiline", "secret", "default"}
_RESERVED_VARIABLES = re.compile(
    "ANSIBLE_.*|VIRTUAL_ENV|(PYTHON|SUPERVISOR_CONFIG_)?PATH|(JOB|INVENTORY(_SOURCE|_UPDATE)?|AD_HOC_COMMAND)_ID"
    "|REST_API_(URL|TOKEN)|MAX_EVENT_RES|CALLBACK_(QUEUE|CONNECTION)|CACHE|JOB_CALLBACK_DEBUG|INVENTORY_HOSTVARS"
    "|AWX_HOST|PROJECT_REVISION"
)
_ANSWERS = {"integer": int, "float": int | float} | dict.fromkeys(
    ("text", "textarea", "password", "multiplechoice", "multiselect"), str
)
_PLAY = re.compile(r"^\s*-?\s*(hosts|(ansible\.builtin\.)?(include|import_playbook)):", re.MULTILINE)


class Refusal(Exception):
    def __init__(self, reason, status=400):
        super().__init__(reason)
        self.status = status


def require(condition, reason, status=400):
    if not condition:
        raise Refusal(reason, status)


def playbooks_in(project):
    """AWX goes by a line's looks, follows no link, and passes over hidden folders and those of roles."""
    found = []
    for folder, below, names in os.walk(project):
        below[:] = [it for it in below if it[0] != "." and it not in ("roles", "tasks", "group_vars", "host_vars")]
        paths = [Path(folder, name) for name in names if name.endswith((".yml", ".yaml"))]
        found += [str(path.relative_to(project)) for path in paths if _PLAY.search(path.read_text())]
    return sorted(found)


def check_credential_type(kind, inputs, injectors, **_):
    require(kind in ("cloud", "net"), "kind must be cloud or net")
    require(inputs.keys() <= {"fields", "required"}, "unknown key in inputs")
    names = [field.get("id", "") for field in inputs.get("fields", [])]
    require(len(set(names)) == len(names) and "tower" not in names, "a field's id is taken")
    for field in inputs.get("fields", []):
        require({"id", "label"} <= field.keys() <= _FIELD_KEYS and _IDENTIFIER.fullmatch(field["id"]), "bad field")
        # AWX fills this in, after which the definition no longer equals the one that was sent.
        of_type = field.setdefault("type", "string")
        only_for_strings = field.keys() & {"choices", "multiline", "format", "secret"}
        require(of_type == "string" or (of_type == "boolean" and not only_for_strings), "bad type of field")
    require(injectors.keys() <= {"file", "env", "extra_vars"}, "unknown injector")
    files = injectors.get("file", {})
    require(all(re.fullmatch(r"template(\.\w+)?", name) for name in files), "bad name of a file")
    require("template" not in files or len(files) == 1, "one unnamed file, or named ones")
    for name, text in injectors.get("env", {}).items():
        require(_IDENTIFIER.fullmatch(name) and not _RESERVED_VARIABLES.fullmatch(name), f"{name} may not be set")
        require(isinstance(text, str) and text.isascii(), f"{name} is not ASCII text")
    filename = "path" if "template" in files else {name.partition(".")[2]: "path" for name in files}
    known = dict.fromkeys(names, "value") | {"tower": {"filename": filename} if files else {}}
    for text in (text for injector in injectors.values() for text in injector.values()):
        try:
            ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined).from_string(text).render(known)
        except jinja2.TemplateError as error:
            raise Refusal(str(error)) from error


def check_survey(survey):
    forms = {"name": str, "description": str, "spec": list}
    require(all(isinstance(survey.get(key), form) for key, form in forms.items()) and survey["spec"], "bad survey")
    for question in survey["spec"]:
        forms = {"type": str, "question_name": str, "variable": str, "required": bool}
        require(all(isinstance(question.get(key), form) for key, form in forms.items()), "incomplete question")
        require(question["type"] in _ANSWERS, "unknown type of question")
        default = question.get("default", "")
        require(default == "" or isinstance(default, _ANSWERS[question["type"]]), "default of another type")
        require(all(isinstance(question.get(key), int | None) for key in ("min", "max")), "limits must be integers")
        if question["type"].startswith("multi"):
            require("choices" in question, "no choices")
            require(all(line in question["choices"] for line in default.splitlines()), "default is no choice")
    require(len({question["variable"] for question in survey["spec"]}) == len(survey["spec"]), "variable twice")


def check_answers(template, answers):
    """Of a schedule. Answers to questions of other types are not looked into."""
    questions = template["survey_spec"].get("spec", []) if template["survey_enabled"] else []
    asked = {question["variable"]: question for question in questions}
    require(template["ask_variables_on_launch"] or answers.keys() <= asked.keys(), "variables are not allowed")
    for name, question in asked.items():
        require(name in answers or not question["required"], f"{name} is missing")
        require(name not in answers or isinstance(answers[name], _ANSWERS[question["type"]]), f"{name}: wrong type")


def check_recurrence(text):
    require(len(re.findall(r"DTSTART(:\d+T\d+Z|;TZID=)", text)) == 1, "one DTSTART with a time zone is required")
    require("RRULE:" in text and "INTERVAL=" in text, "a rule with an INTERVAL is required")
    require(not re.search(r"SECONDLY|EXDATE|RDATE|BYDAY=\d|COUNT=\d{4}", text), "not supported")
    try:
        rrulestr(text, forceset=True)
    except ValueError as error:
        raise Refusal(str(error)) from error
