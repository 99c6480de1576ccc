"""The stand-in's refusals can happen. AWX's own API code has given each of these requests the same answer."""

import urllib3

from tests.fleet import REPOSITORY

from .stand_in import TOKEN, StandInAwx

_FIELD = {"id": "store", "label": "Store"}
_QUESTION = {"variable": "cluster", "question_name": "Cluster", "type": "text", "required": True}
_RULE = "DTSTART:20240101T000000Z RRULE:FREQ=HOURLY;INTERVAL=1"


def of_type(field=_FIELD, kind="cloud", **injectors):
    return "credential_types/", {"name": "t", "kind": kind, "inputs": {"fields": [field]}, "injectors": injectors}


def survey(*questions):
    spec = [_QUESTION | question for question in questions]
    return "job_templates/{template}/survey_spec/", {"name": "", "description": "", "spec": spec}


def schedule(**changes):
    fields = {"name": "s", "unified_job_template": "template", "rrule": _RULE, "extra_data": {"cluster": "prod"}}
    return "schedules/", fields | changes


def template(playbook, name="t"):
    return "job_templates/", {"name": name, "project": "project", "inventory": "inventory", "playbook": playbook}


REFUSED = [
    of_type(kind="ssh"),
    of_type(_FIELD | {"id": "tower"}),
    of_type(_FIELD | {"type": "boolean", "secret": True}),
    of_type(env={"ANSIBLE_HOST_KEY_CHECKING": "true"}),
    of_type(env={"PATH": "/bin"}),
    of_type(env={"KEY": "{{ unknown }}"}),
    of_type(env={"FILE": "{{ tower.filename }}"}),
    of_type(file={"template": "a", "template.b": "b"}),
    survey(),
    survey({}, {}),
    survey({"type": "boolean"}),
    survey({"default": False}),
    survey({"required": "no"}),
    survey({"type": "multiplechoice"}),
    survey({"type": "multiplechoice", "choices": ["a"], "default": "b"}),
    schedule(rrule=_RULE.replace("Z", "")),
    schedule(rrule=_RULE.replace(";INTERVAL=1", "")),
    schedule(rrule=_RULE.replace("HOURLY", "SECONDLY")),
    schedule(extra_data={}),
    schedule(extra_data={"cluster": "prod", "other": "x"}),
    template("accelfleet.core.onboard"),
    template(".dev/ansible_collections/accelfleet/core/playbooks/onboard.yml"),
    template("playbooks/report.yml", name="first"),
    ("job_templates/{template}/credentials/", {"id": "second login"}),
    ("workflow_job_template_nodes/{second step}/success_nodes/", {"id": "first step"}),
]
ACCEPTED = [of_type(env={"STORE": "{{ store }}"}), schedule(), template("playbooks/report.yml"), survey({})]


def statuses(url, token, organization, machine_type, git_url):
    ids = {}

    def send(path, fields=None):
        body = fields and {key: ids.get(it, it) if isinstance(it, str) else it for key, it in fields.items()}
        address, login = f"{url}/api/v2/{path.format_map(ids)}", {"Authorization": f"Bearer {token}"}
        return urllib3.request("POST" if fields else "GET", address, json=body, headers=login, timeout=120)

    def make(label, path, fields):
        ids[label] = send(path, fields).json()["id"]

    owned = {"name": "first", "organization": organization}
    make("project", "projects/", owned | {"scm_type": "git", "scm_url": git_url})
    send("projects/{project}/")
    make("inventory", "inventories/", owned)
    path, fields = template("playbooks/report.yml", name="first")
    make("template", path, fields | {"survey_enabled": True})
    make("workflow", "workflow_job_templates/", owned)
    for nth in ("first", "second"):
        make(f"{nth} login", "credentials/", owned | {"name": nth, "credential_type": machine_type})
        make(f"{nth} step", "workflow_job_template_nodes/", {"workflow_job_template": "workflow", "identifier": nth})
    send(*survey({}))
    send("job_templates/{template}/credentials/", {"id": "first login"})
    send("workflow_job_template_nodes/{first step}/success_nodes/", {"id": "second step"})
    return [send(*request).status for request in (*REFUSED, *ACCEPTED)]


def test_it_refuses_what_awx_refuses():
    with StandInAwx({"here": REPOSITORY}) as awx:
        answers = statuses(awx.url, TOKEN, awx.organization, awx.named("credential_types")["ssh"]["id"], "here")
    assert answers == [400] * len(REFUSED) + [201, 201, 201, 200]
