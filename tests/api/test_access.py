"""`cluster_access` and the check of permissions, with RBAC as the judge."""

import base64
import json
import shlex
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import accounts
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.accounts import Account
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.permissions import permissions
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.purposes import PURPOSES
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.tokens import claims
from ansible_collections.accelfleet.core.plugins.module_utils._kube.objects import converge, path_of
from ansible_collections.accelfleet.core.plugins.modules import cluster_access

from tests.fleet import task
from tests.lab import tools

HOME = "access-accounts"
WORK = "access-work"
RBAC = "rbac.authorization.k8s.io"
POD = {"containers": [{"name": "main", "image": "none"}]}


def manifest(version, kind, name, namespace=WORK, **body):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **body}


def binding(role):
    subjects = [{"apiGroup": RBAC, "kind": "User", "name": "ada"}]
    reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    return manifest(f"{RBAC}/v1", "RoleBinding", role, roleRef=reference, subjects=subjects)


def definition(group, kind, plural, scope):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "names": {"kind": kind, "plural": plural}, "scope": scope, "versions": versions}
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", None, spec=spec)


def applying(*objects):
    return [lambda client, each=each: converge(client, [each], [each], dry=True) for each in objects]


def writing(each):
    return lambda client: client.apply(path_of(each), each, dryRun="All")


def getting(*paths):
    return [lambda client, path=path: client.get(path) for path in paths]


def patching(path, metadata=None):
    return lambda client: client.merge_patch(path, {"metadata": metadata or {"annotations": {"a": "b"}}}, dryRun="All")


def project(name):
    return {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": name, "labels": {"accelfleet.io/project": name}},
    }


def renewing(client):
    review = client.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    accounts.request_token(client, accounts.account_of(review["status"]["userInfo"]["username"]), 600)


def evicting(client):
    eviction = manifest("policy/v1", "Eviction", "exporter")
    client.create(f"/api/v1/namespaces/{WORK}/pods/exporter/eviction?dryRun=All", eviction)


def proxying(client):
    """The pod has no address, which the server only says to someone who may ask."""
    try:
        client.text(f"/api/v1/namespaces/{WORK}/pods/exporter:9400/proxy/metrics")
    except FleetError as error:
        if error.details["http_status"] != 400:
            raise


TEMPLATE = {"metadata": {"labels": {"app": "x"}}, "spec": POD}
QUOTA = manifest("v1", "ResourceQuota", "quota", spec={"hard": {"services": "9"}})
POLICY = manifest("nvidia.com/v1", "ClusterPolicy", "access-policy", None)
VOLUMES = "/api/v1/persistentvolumes"
LOG = f"/api/v1/namespaces/{WORK}/pods/exporter/log"
# The first request of each is one that no other purpose allows.
JOBS = {
    "discovery": getting("/api/v1/persistentvolumeclaims", "/api/v1/nodes", "/version", "/api/v1/resourcequotas"),
    "projects": [
        writing(project("access-new")),
        patching("/api/v1/namespaces/kube-system", {"annotations": {"accelfleet.io/store": "b"}}),
        patching("/api/v1/nodes/access-node", {"labels": {"accelfleet.io/pool": "true"}}),
        *applying(
            manifest("scheduling.k8s.io/v1", "PriorityClass", "accelfleet-access", None, value=0),
            QUOTA,
            manifest("v1", "LimitRange", "limits", spec={"limits": []}),
            manifest("networking.k8s.io/v1", "NetworkPolicy", "closed", spec={"podSelector": {}}),
            *map(binding, ("admin", "edit", "view")),
        ),
    ],
    "serving": [
        *applying(
            manifest(
                "apps/v1", "Deployment", "x", spec={"selector": {"matchLabels": {"app": "x"}}, "template": TEMPLATE}
            ),
            manifest("v1", "Service", "x", spec={"ports": [{"port": 80}]}),
        ),
        *getting("/apis/autoscaling/v2/horizontalpodautoscalers", "/apis/discovery.k8s.io/v1/endpointslices"),
    ],
    "jobs": [
        *applying(manifest("batch/v1", "Job", "x", spec={"template": {"spec": {**POD, "restartPolicy": "Never"}}})),
        lambda client: client.text(LOG),
    ],
    "secrets": applying(manifest("v1", "Secret", "pull")),
    "vector_databases": applying(manifest("postgresql.cnpg.io/v1", "Cluster", "vectors")),
    "telemetry": [proxying, *getting("/api/v1/pods", "/api/v1/events")],
    "events": [writing(manifest("v1", "Event", "x", involvedObject={"namespace": WORK})), *getting("/api/v1/events")],
    "mig_read": getting(
        "/apis/nvidia.com/v1/clusterpolicies", f"/api/v1/namespaces/{WORK}/configmaps/default-mig-parted-config"
    ),
    "mig_write": [
        patching(path_of(POLICY)),
        patching("/api/v1/nodes/access-node"),
        *applying(manifest("v1", "ConfigMap", "accelfleet-mig-config")),
        *getting("/api/v1/pods"),
    ],
    "drain": [evicting, patching("/api/v1/nodes/access-node"), *getting("/api/v1/pods", VOLUMES)],
    "autoscale": [
        lambda client: client.delete("/api/v1/nodes/access-node", dryRun="All"),
        *getting("/api/v1/pods", VOLUMES, "/apis/apps/v1/daemonsets", "/apis/policy/v1/poddisruptionbudgets"),
    ],
    "extended_resources": [patching("/api/v1/nodes/access-node/status")],
    "renewal": [renewing],
}


@pytest.fixture(scope="module")
def plane(control_plane):
    return control_plane


@pytest.fixture(scope="module")
def workplace(plane):
    """What the jobs work on."""
    definitions = [
        definition("nvidia.com", "ClusterPolicy", "clusterpolicies", "Cluster"),
        definition("postgresql.cnpg.io", "Cluster", "clusters", "Namespaced"),
    ]
    definitions = [each for each in definitions if not plane.admin.exists(path_of(each))]
    converge(plane.admin, [*definitions, project(WORK)], [], dry=False)
    for path in ("/apis/nvidia.com/v1/clusterpolicies", "/apis/postgresql.cnpg.io/v1/clusters"):
        assert poll(lambda path=path: plane.admin.exists(path), bool, 20, 0.05)
    objects = [
        POLICY,
        manifest("v1", "Node", "access-node", None),
        manifest("v1", "ServiceAccount", "default"),
        manifest("v1", "Pod", "exporter", spec=POD),
        manifest("v1", "ConfigMap", "default-mig-parted-config"),
        QUOTA,
    ]
    converge(plane.admin, objects, [], dry=False)
    yield
    converge(plane.admin, [], [*objects, *definitions], dry=False)


@pytest.fixture
def run(plane, fleet):
    def run(name, check_mode=False, **options):
        options = {"kubeconfig": str(plane.kubeconfig), "namespace": HOME, "name": name, **options}
        checked = ArgumentSpecValidator(cluster_access.ARGUMENT_SPEC).validate(options)
        assert checked.error_messages == []
        outcome = cluster_access.act(checked.validated_parameters, check_mode)
        changes = {title: (before, after) for title, before, after in outcome.diff}
        return {**outcome.values, "changed": outcome.changed, "diff": changes, "warnings": outcome.warnings}

    return run


def is_forbidden(request, client):
    try:
        request(client)
    except FleetError as error:
        if error.details.get("http_status") != 403:
            raise
        return True
    return False


def assert_granted(client, *purposes):
    """The authorizer learns of a change a moment after it is stored."""

    def granted():
        return tuple(name for name, answer in permissions(client).items() if answer["granted"])

    assert poll(granted, purposes.__eq__, 10, 0.1) == purposes


@pytest.mark.parametrize("purpose", PURPOSES)
def test_a_purposes_token_does_its_job_and_no_other(plane, workplace, run, purpose):
    client = plane.client(run(purpose.replace("_", "-"), purposes=[purpose])["token"])
    assert_granted(client, purpose)
    for request in JOBS[purpose]:
        request(client)
    assert [name for name in PURPOSES if not is_forbidden(JOBS[name][0], client)] == [purpose]


def test_the_limits_within_a_purpose_hold(plane, workplace, run):
    purposes = ("projects", "mig_read", "mig_write", "renewal")
    client = plane.client(run("limited", purposes=list(purposes))["token"])
    assert_granted(client, *purposes)
    requests = {
        "bind cluster-admin": writing(binding("cluster-admin")),
        "write a role": writing(manifest(f"{RBAC}/v1", "Role", "x")),
        "delete a namespace": lambda client: client.delete(f"/api/v1/namespaces/{WORK}", dryRun="All"),
        "read another ConfigMap": getting(f"/api/v1/namespaces/{WORK}/configmaps/other")[0],
        "list ConfigMaps": getting("/api/v1/configmaps")[0],
        "write another ConfigMap": writing(manifest("v1", "ConfigMap", "default-mig-parted-config")),
        "a neighbour's token": lambda client: accounts.request_token(client, Account(HOME, "default"), 600),
        "a namesake's token": lambda client: accounts.request_token(client, Account(WORK, "limited"), 600),
    }
    assert [name for name, request in requests.items() if not is_forbidden(request, client)] == []


def test_the_purpose_projects_reaches_only_projects(plane, workplace, run):
    client = plane.client(run("fenced", purposes=["discovery", "projects"])["token"])
    assert_granted(client, "discovery", "projects")

    def elsewhere(each, namespace):
        return writing({**each, "metadata": {**each["metadata"], "namespace": namespace}})

    def priority(name, **more):
        return writing(manifest("scheduling.k8s.io/v1", "PriorityClass", name, None, value=1, **more))

    node, policy = "/api/v1/nodes/access-node", "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
    requests = {
        **{f"bind in {name}": elsewhere(binding("admin"), name) for name in ("kube-system", "default", HOME)},
        **{f"make a project of {name}": writing(project(name)) for name in ("kube-system", HOME)},
        "limit another namespace": elsewhere(QUOTA, "default"),
        "unbind in kube-system": lambda client: client.delete(
            f"/apis/{RBAC}/v1/namespaces/kube-system/rolebindings/system::leader-locking-kube-scheduler", dryRun="All"
        ),
        "annotate another namespace": patching("/api/v1/namespaces/default"),
        "label another namespace": patching("/api/v1/namespaces/default", {"labels": {"a": "b"}}),
        "label a node": patching(node, {"labels": {"a": "b"}}),
        "cordon a node": lambda client: client.merge_patch(node, {"spec": {"unschedulable": True}}, dryRun="All"),
        "another class": priority("high"),
        "a default class": priority("accelfleet-x", globalDefault=True),
        "lift the fence": patching(f"{policy}/accelfleet-fence.{HOME}.fenced"),
        "lift the hold": patching(f"{policy}/accelfleet-hold"),
        "delete a pod": lambda client: client.delete(f"/api/v1/namespaces/{WORK}/pods/exporter", dryRun="All"),
    }
    assert [name for name, request in requests.items() if not is_forbidden(request, client)] == []
    run("fenced", state="absent")
    assert not plane.admin.exists(f"{policy}/accelfleet-fence.{HOME}.fenced") and plane.admin.exists(
        f"{policy}/accelfleet-hold"
    )


def test_an_accounts_life(plane, run):
    def life(**options):
        return run("life", namespace="access-life", **options)

    rehearsed = life(purposes=["all"], check_mode=True)
    assert (rehearsed["changed"], rehearsed["token"], rehearsed["expires"]) == (True, None, None)
    assert not plane.admin.exists("/api/v1/namespaces/access-life")

    first = life(purposes=["all"])
    assert (first["api_url"], first["ca_cert"], first["warnings"]) == (plane.url, plane.ca_cert, [])
    assert list(first["diff"]) == list(rehearsed["diff"]) and len(first["diff"]) == 4 + 2 * len(PURPOSES)
    assert abs(datetime.fromisoformat(first["expires"]) - datetime.now(UTC) - timedelta(days=90)) < timedelta(hours=1)
    client = plane.client(first["token"])
    assert_granted(client, *PURPOSES)

    second = life(purposes=["all"])
    assert (second["changed"], second["diff"]) == (False, {})
    assert claims(second["token"]).account == Account("access-life", "life")

    assert (life()["changed"], life()["purposes"]) == (False, list(PURPOSES))
    assert life(purposes=["discovery"], check_mode=True)["changed"]
    assert [after for _, after in life(purposes=["discovery"])["diff"].values()] == [""] * 2 * len(PURPOSES)
    assert_granted(client, "discovery")
    assert is_forbidden(JOBS["secrets"][0], client)

    rehearsed = life(state="absent", check_mode=True)
    assert rehearsed["changed"] and "access-life/life had the purposes discovery. " in rehearsed["warnings"][0]
    assert list(life(state="absent")["diff"]) == [
        "ClusterRoleBinding/accelfleet:access-life:life:discovery",
        "ClusterRole/accelfleet:access-life:life:discovery",
        "ServiceAccount/access-life/life",
    ]
    assert not life(state="absent")["changed"]
    assert plane.admin.get("/api/v1/namespaces/access-life")["status"]["phase"] == "Active"


def test_a_grant_that_is_in_place_only_reads(plane):
    account = Account(HOME, "quiet")
    accounts.grant(plane.admin, account, PURPOSES, dry=False)
    with mock.patch.object(plane.admin, "_send", wraps=plane.admin._send) as send:
        assert accounts.grant(plane.admin, account, ["discovery"], dry=False, exclusive=False) == []
    assert {call.args[0] for call in send.call_args_list} == {"GET"}


def test_an_edited_role_shows_as_missing_rights_and_is_mended(plane, run):
    made = run("edited", purposes=["discovery", "renewal"])
    client, role = plane.client(made["token"]), made["manifests"][2]
    plane.admin.merge_patch(path_of(role), {"rules": role["rules"][1:]})
    assert_granted(client, "renewal")
    answers = permissions(client)
    assert answers["discovery"] == {
        "granted": False,
        "missing": ["get nodes", "list nodes"],
        "consequence": "The cluster's nodes and GPUs cannot be discovered.",
        "optional": False,
    }
    assert answers["renewal"] == {"granted": True, "missing": [], "consequence": "", "optional": True}
    assert f"bind clusterroles.{RBAC} named edit" in answers["projects"]["missing"]
    assert list(run("edited", purposes=["discovery", "renewal"])["diff"]) == [f"ClusterRole/{role['metadata']['name']}"]
    assert_granted(client, "discovery", "renewal")


def test_openshifts_objects_count_only_where_they_are_served(plane, run):
    made = run("openshift")
    client, role = plane.client(made["token"]), made["manifests"][2]
    plane.admin.merge_patch(path_of(role), {"rules": role["rules"][:-1]})
    # Other tests share the server, so it is not really turned into an OpenShift.
    with mock.patch.object(client, "exists", "/apis/config.openshift.io".__eq__):
        assert_granted(client)
        answer = permissions(client)["discovery"]
    assert answer["consequence"] == "OpenShift's version, infrastructure and apps domain stay unknown."
    assert answer["missing"][0] == "get clusterversions.config.openshift.io"
    assert_granted(client, "discovery")


def test_an_administrator_has_every_purpose_but_no_token_to_renew(plane):
    missing = {name: answer["missing"] for name, answer in permissions(plane.admin).items() if not answer["granted"]}
    assert missing == {"renewal": ["create serviceaccounts/token"]}


def test_a_wrong_token_is_an_error_and_not_a_list_of_missing_rights(plane):
    with pytest.raises(FleetError, match="401"):
        permissions(plane.client("wrong"), Account())


def test_what_someone_else_made_survives(plane, run):
    theirs = manifest("v1", "ServiceAccount", "theirs", HOME)
    converge(plane.admin, [manifest("v1", "Namespace", HOME, None), theirs], [], dry=False)
    uid = plane.admin.get(path_of(theirs))["metadata"]["uid"]
    made = run("theirs")
    assert "its tokens are not ended: all of them gain discovery" in made["warnings"][0]
    copy = made["manifests"][2]
    copy["metadata"]["name"] = "access-copy"
    converge(plane.admin, [copy], [], dry=False)
    assert len(run("theirs", state="absent")["diff"]) == 2
    assert plane.admin.get(path_of(theirs))["metadata"]["uid"] == uid and plane.admin.exists(path_of(copy))


def test_manifests_applied_with_kubectl_give_the_same_rights(plane, run, tmp_path):
    def kubectl(*arguments, text=None):
        command = [tools.binary("kubectl"), f"--kubeconfig={plane.kubeconfig}", *arguments]
        return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout.strip()

    options = {"namespace": "access-by-hand", "purposes": ["discovery", "projects", "renewal"], "expires": "2h"}
    made = run("by-hand", manifests_only=True, kubeconfig=str(tmp_path / "none"), **options)
    assert (made["changed"], made["token"], made["api_url"]) == (False, None, None)
    kubectl(
        "apply",
        "--validate=false",
        "-f",
        "-",
        text=yaml.safe_dump_all(made["manifests"] + made["steering_manifests"]["v1beta1"]),
    )
    token = kubectl(*shlex.split(made["token_command"])[1:])
    assert claims(token).expires - claims(token).issued == timedelta(hours=2)
    assert_granted(plane.client(token), *options["purposes"])
    assert not run("by-hand", **options)["changed"]


def test_a_shortened_token_gives_its_true_expiry_and_a_warning(run):
    request = accounts.request_token
    with mock.patch.object(accounts, "request_token", lambda client, account, _: request(client, account, 3600)):
        made = run("short")
    assert datetime.fromisoformat(made["expires"]) == claims(made["token"]).issued + timedelta(hours=1)
    assert f"expires at {made['expires']}, sooner than the 90d asked for" in made["warnings"][0]


@pytest.fixture
def document(plane):
    return yaml.safe_load(plane.kubeconfig.read_text())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_default_kubeconfig_may_come_from_windows(plane, run, tmp_path, monkeypatch, encoding):
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").write_text(plane.kubeconfig.read_text(), encoding, newline="\r\n")
    assert run("windows", kubeconfig=None)["ca_cert"] == plane.ca_cert
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".kube", "config"]


def test_several_files_with_relative_paths_and_a_login_command(plane, run, document, tmp_path, monkeypatch):
    user, version = document["users"][0]["user"], "client.authentication.k8s.io/v1"
    status = {
        "clientCertificateData": base64.b64decode(user["client-certificate-data"]).decode(),
        "clientKeyData": base64.b64decode(user["client-key-data"]).decode(),
    }
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    (tmp_path / "login").write_text(f"#!/bin/sh\ncat <<'END'\n{answer}\nEND\n")
    (tmp_path / "login").chmod(0o700)
    (tmp_path / "ca.pem").write_text(plane.ca_cert)
    first = {
        "clusters": [{"name": "default", "cluster": {"server": plane.url, "certificate-authority": "ca.pem"}}],
        "users": [{"name": "default", "user": {"exec": {"apiVersion": version, "command": "./login"}}}],
    }
    document["users"][0]["user"] = {"token": "hidden-by-the-first-file"}
    for name, content in {"first": first, "second": document}.items():
        (tmp_path / name).write_text(yaml.safe_dump(content))
    monkeypatch.setenv("KUBECONFIG", ":".join(str(tmp_path / name) for name in ("none", "first", "second")))
    made = run("exec", kubeconfig=None)
    assert (made["ca_cert"], claims(made["token"]).account) == (plane.ca_cert, Account(HOME, "exec"))


def with_user(**user):
    return lambda document: {**document, "users": [{"name": "default", "user": user}]}


@pytest.mark.parametrize(
    ("edit", "options", "code", "said"),
    [
        (dict, {"kubeconfig": "/none/config"}, "not_found", "There is no kubeconfig at /none/config"),
        (dict, {"kubeconfig": "users:\n- token: SECRET"}, "invalid_input", "not its content"),
        (dict, {"context": "defualt"}, "not_found", "has no context 'defualt'. Did you mean default?"),
        (dict, {"expires": "9m"}, "invalid_input", "expires '9m' is not from 10 minutes"),
        (dict, {"expires": "soon"}, "invalid_input", "expires 'soon' is not a length of time"),
        (dict, {"namespace": "a/b"}, "invalid_input", "namespace 'a/b' is not allowed"),
        (dict, {"manifests_only": True, "state": "absent"}, "invalid_input", "removes nothing"),
        (lambda _: "users: [{token: SECRET", {}, "invalid_input", "is not valid YAML"),
        (lambda _: "", {}, "not_found", "has no current context"),
        (lambda document: {**document, "users": []}, {}, "invalid_input", "lacks the user of its context 'default'"),
        (lambda document: {**document, "clusters": [{"name": "default"}]}, {}, "invalid_input", "has no `server`"),
        (with_user(**{"client-key-data": "SECRET"}), {}, "invalid_input", "key or login that cannot be read"),
        (
            with_user(**dict.fromkeys(("client-key-data", "client-certificate-data"), "SECRETAA")),
            {},
            "invalid_input",
            "key or login that cannot be read",
        ),
        (with_user(**{"client-key": "gone.key"}), {}, "invalid_input", "client-key, 'gone.key', is not a file"),
        (with_user(token="SECRET\nMORE"), {}, "invalid_input", "key or login that cannot be read"),
        (with_user(token="SECRET\n"), {}, "refused", "must be a valid login with cluster-admin rights"),
        (with_user(exec={"apiVersion": "v1", "command": "false"}), {}, "refused", "failed with status 1"),
    ],
)
def test_bad_input_is_explained_and_quotes_no_secret(run, document, tmp_path, edit, options, code, said):
    content = edit(document)
    (tmp_path / "config").write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    with pytest.raises(FleetError) as caught:
        run("never", **{"kubeconfig": str(tmp_path / "config"), **options})
    assert said in str(caught.value)
    assert caught.value.code == code
    assert "SECRET" not in str(caught.value)


def test_from_a_playbook(plane, fleet):
    options = {"namespace": HOME, "name": "played", "purposes": "discovery, Renewal", "expires": 3600}
    tasks = [
        task("cluster_access", "made", **options),
        task("cluster_access", "looped", **options | {"purposes": "{{ item }}"})
        | {"loop": ["nonsense", "discovery,renewal"], "ignore_errors": True},
    ]
    results, output = fleet.play(tasks, "--diff", "-vvv", env={"KUBECONFIG": str(plane.kubeconfig)})
    made = results["made"]
    assert (made["changed"], made["purposes"], made["api_url"]) == (True, ["discovery", "renewal"], plane.url)
    assert results["looped"]["results"][1]["token"].startswith("eyJ") and "eyJ" not in output
    assert "'nonsense', which is not a purpose" in output
    assert_granted(plane.client(made["token"]), "discovery", "renewal")
