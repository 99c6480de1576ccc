"""A stand-in for the part of AWX's API that the role uses. It runs no job."""

import copy
import itertools
import json
import re

from tests.clouds.server import FakeServer, Reply

from . import refusals
from .refusals import Refusal, require

TOKEN = "an-administrators-token"
_NAMED = {"name": "", "description": ""}
_OWNED = _NAMED | {"organization": None}
_TEMPLATE = _OWNED | {"survey_spec": {}} | dict.fromkeys(("survey_enabled", "allow_simultaneous"), False)
_EDGES = ("success_nodes", "failure_nodes", "always_nodes")
# Each list's fields, with their defaults. As in AWX, other fields of a request are dropped without a word.
_FIELDS = {
    "organizations": _NAMED,
    "instance_groups": {"name": ""},
    "execution_environments": _OWNED | {"image": "", "pull": "", "credential": None},
    "credential_types": _NAMED | {"kind": "", "inputs": {}, "injectors": {}},
    "credentials": _OWNED | {"credential_type": None, "inputs": {}},
    "projects": _OWNED
    | dict.fromkeys(("scm_type", "scm_url", "scm_branch"), "")
    | dict.fromkeys(("credential", "default_environment")),
    "inventories": _OWNED | {"kind": "", "host_filter": None},
    "inventory_sources": _NAMED
    | dict.fromkeys(("source", "source_path"), "")
    | dict.fromkeys(("inventory", "source_project", "credential", "execution_environment"))
    | dict.fromkeys(("overwrite", "overwrite_vars", "update_on_launch"), False),
    "job_templates": _TEMPLATE
    | {"project": None, "inventory": None, "playbook": "", "job_type": "run", "timeout": 0, "extra_vars": ""}
    | dict.fromkeys(("ask_variables_on_launch", "ask_limit_on_launch", "ask_job_type_on_launch"), False),
    "workflow_job_templates": _TEMPLATE | {"ask_variables_on_launch": False},
    "workflow_job_template_nodes": {"identifier": "", "workflow_job_template": None, "unified_job_template": None},
    "workflow_approval_templates": _NAMED | {"timeout": 0},
    "schedules": _NAMED | {"unified_job_template": None, "rrule": "", "extra_data": {}, "enabled": True},
    "project_updates": {},
}
_UNIQUE_WITHIN = {
    "execution_environments": (),
    "credential_types": ("kind",),
    "credentials": ("organization", "credential_type"),
    "inventory_sources": ("inventory",),
    "schedules": ("unified_job_template",),
    "workflow_job_template_nodes": ("workflow_job_template", "identifier"),
}


class StandInAwx(FakeServer):
    """`repositories` maps a git URL to the folder that a sync finds there."""

    def __init__(self, repositories):
        super().__init__()
        self.repositories, self.objects, self._ids = repositories, {}, itertools.count(1)
        self.organization = self.add("organizations", name="Default")["id"]
        self._built_in = {
            kind: self.add("credential_types", name=kind, kind=kind, namespace=kind, managed=True)["id"]
            for kind in ("ssh", "scm", "registry")
        }

    def add(self, among, **fields):
        number = next(self._ids)
        self.objects[number] = copy.deepcopy(_FIELDS[among]) | {"id": number, "among": among, "links": {}} | fields
        return self.objects[number]

    def add_credential(self, name, kind):
        return self.add("credentials", name=name, organization=self.organization, credential_type=self._built_in[kind])

    def all(self, among):
        lists = ("job_templates", "workflow_job_templates", "projects") if among == "unified_job_templates" else [among]
        return [each for each in self.objects.values() if each["among"] in lists]

    def named(self, among):
        return {each.get("identifier") or each["name"]: each for each in self.all(among)}

    def linked(self, owner, relation):
        return [self.objects[number] for number in owner["links"].get(relation, [])]

    def writes(self):
        """Those since the last call."""
        requests, self.requests = self.requests, []
        return [f"{each.method} {each.path}" for each in requests if each.method != "GET"]

    def answer(self, request):
        try:
            require(request.headers["Authorization"] == f"Bearer {TOKEN}", "no login", 401)
            route = re.fullmatch(r"/api/v2/(\w+)/(?:(\d+)/(?:(\w+)/)?)?", request.path)
            require(route and route[1] in (*_FIELDS, "unified_job_templates"), "not found", 404)
            status, body = self._route(request, *route.groups(), json.loads(request.body or "{}"))
        except Refusal as refusal:
            status, body = refusal.status, {"error": str(refusal)}
        return Reply(body, status, {"X-API-Product-Name": "AWX", "X-API-Product-Version": "24.6.1"})

    def _route(self, request, among, number, relation, data):
        if not number:
            if request.method == "GET":
                return 200, self._page(each for each in self.all(among) if _matches(each, request.query))
            return 201, self._shown(self._create(among, data))
        item = self.objects.get(int(number))
        require(item and item["among"] == among, "not found", 404)
        if relation:
            return self._related(request.method, item, relation, data)
        if request.method == "DELETE":
            del self.objects[item["id"]]
            return 204, b""
        if request.method == "PATCH":
            self._change(item, data)
        shown = self._shown(item)
        if among == "projects" and request.method == "GET" and item["status"] == "pending":
            self._sync(item)
        return 200, shown

    def _related(self, method, item, relation, data):
        if relation == "playbooks":
            return 200, item["playbook_files"]
        if relation == "update":
            self._sync(item)
            done = {"status": item["status"], "failed": item["status"] == "failed", "finished": "now"}
            return 202, self._shown(self.add("project_updates", scm_revision=item["scm_revision"], **done))
        if relation == "create_approval_template":
            approval = self.add("workflow_approval_templates", **data)
            item["unified_job_template"] = approval["id"]
            return 201, self._shown(approval)
        if relation == "survey_spec":
            if method == "POST":
                refusals.check_survey(data)
            if method != "GET":
                item["survey_spec"] = data
            return 200, item["survey_spec"] if method == "GET" else b""
        require(relation in ("credentials", "instance_groups", *_EDGES), "not found", 404)
        if method == "GET":
            return 200, self._page(self.linked(item, relation))
        if data.get("disassociate"):
            item["links"][relation].remove(data["id"])
        else:
            self._check_link(item, relation, self.objects[data["id"]])
            item["links"].setdefault(relation, []).append(data["id"])
        return 204, b""

    def _check_link(self, owner, relation, other):
        if relation == "credentials":
            types = [each["credential_type"] for each in self.linked(owner, relation)]
            require(other["credential_type"] not in types, "one credential of each type")
            require(self.objects[other["credential_type"]]["kind"] not in ("scm", "registry"), "not for a job")
        elif relation in _EDGES:
            require(not self._leads(other, owner), "cycle")
            require(all(other not in self.linked(owner, edge) for edge in _EDGES), "linked in another way")

    def _leads(self, start, end):
        return start is end or any(self._leads(each, end) for edge in _EDGES for each in self.linked(start, edge))

    def _create(self, among, data):
        fields = copy.deepcopy(_FIELDS[among]) | _accepted(among, data)
        self._check(among, fields)
        item = self.add(among, **fields)
        if among == "projects":
            item |= {"status": "pending", "playbook_files": [], "scm_revision": ""}
        return item

    def _change(self, item, data):
        among = item["among"]
        changed = copy.deepcopy(item) | _accepted(among, data)
        self._check(among, changed)
        if among == "credential_types" and changed["inputs"] != item["inputs"]:
            require(all(each["credential_type"] != item["id"] for each in self.all("credentials")), "in use", 403)
        if among == "projects" and any(changed[key] != item[key] for key in ("scm_url", "scm_branch")):
            changed["status"] = "pending"
        item |= changed

    def _sync(self, project):
        folder = self.repositories.get(project["scm_url"])
        project["status"] = "successful" if folder else "failed"
        if folder:
            project |= {"playbook_files": refusals.playbooks_in(folder), "scm_revision": str(folder)}

    def _check(self, among, item):
        keys = ("name", *_UNIQUE_WITHIN.get(among, ("organization",)))
        others = [each for each in self.all(among) if each["id"] != item.get("id")]
        if among == "job_templates":
            project = self.objects.get(item["project"])
            require(project and item["inventory"], "a project and an inventory are required")
            require(item["playbook"] in project["playbook_files"], "Playbook not found for project.")
            require(item["job_type"] in ("run", "check"), "unknown job type")
            item["organization"] = project["organization"]
        require(not any(all(each.get(key) == item.get(key) for key in keys) for each in others), "exists already")
        if among == "credential_types":
            refusals.check_credential_type(**item)
        elif among == "credentials":
            known = {field["id"] for field in self.objects[item["credential_type"]]["inputs"].get("fields", [])}
            require(item["organization"], "an owner is required")
            require(all(key in known and isinstance(it, str) for key, it in item["inputs"].items()), "bad input")
        elif among in ("projects", "execution_environments"):
            require(item.get("scm_url") or re.fullmatch(r"[\w][\w.:/@-]*", item.get("image", "")), "bad source")
            kind = "scm" if among == "projects" else "registry"
            credential = self.objects.get(item["credential"])
            require(not credential or credential["credential_type"] == self._built_in[kind], f"not a {kind} credential")
        elif among == "inventory_sources":
            # AWX does not check source_path.
            require(item["inventory"] and (item["source"] == "scm") == bool(item["source_project"]), "bad source")
        elif among == "schedules":
            refusals.check_recurrence(item["rrule"])
            refusals.check_answers(self.objects[item["unified_job_template"]], item["extra_data"])

    def _page(self, items):
        results = [self._shown(each) for each in items]
        return {"count": len(results), "next": None, "results": results}

    def _shown(self, item):
        url = f"/api/v2/{item['among']}/{item['id']}/"
        shown = {key: it for key, it in item.items() if key not in ("among", "links", "survey_spec", "playbook_files")}
        related = {name: f"{url}{name}/" for name in ("survey_spec", "update")}
        if template := self.objects.get(item.get("unified_job_template")):
            related["unified_job_template"] = f"/api/v2/{template['among']}/{template['id']}/"
        if item["among"] == "credentials":
            of_type = self.objects[item["credential_type"]]
            secret = {field["id"] for field in of_type["inputs"].get("fields", []) if field.get("secret")}
            shown["inputs"] = {key: "$encrypted$" if key in secret else it for key, it in item["inputs"].items()}
            shown["kind"] = of_type.get("namespace")
        singular = re.sub("ies$", "y", item["among"]).removesuffix("s")
        return {"type": singular, "url": url, "related": related, "summary_fields": {}, "managed": False} | shown


def _accepted(among, data):
    """Django's text fields lose the white space around them, and a choice of null is the empty one."""
    known = {key: value for key, value in data.items() if key in _FIELDS[among] and key != "survey_spec"}
    known = {key: "" if value is None and _FIELDS[among][key] == "" else value for key, value in known.items()}
    return {key: value.strip() if isinstance(value, str) else value for key, value in known.items()}


def _matches(item, query):
    def holds(key, value):
        field, _, test = key.removeprefix("or__").partition("__")
        require(field in item, f"no field {field}")
        return str(item[field]).startswith(value) if test == "startswith" else str(item[field]) == value

    either = [holds(key, value) for key, value in query.items() if key.startswith("or__")]
    return all(holds(*each) for each in query.items() if not each[0].startswith("or__")) and (any(either) or not either)
