"""Volumes that the real API server drops, as 1.34 does an image's, and changes to volumes that are no loss."""

import base64
import json
from contextlib import contextmanager

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._kube.helm_commands import Helm
from ansible_collections.accelfleet.core.plugins.module_utils._roles.addons import volumes
from ansible_collections.accelfleet.core.plugins.module_utils._roles.addons.resources import Resources

from tests.lab.by_hand import eventually
from tests.lab.k3s import pki
from tests.lab.machine import write
from tests.lab.registry import web_server

from .addons import Site, config_map, workload

IMAGE = {"image": {"reference": "accelfleet.invalid/models/tiny:1"}}
HOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
POD = "/spec/template/spec"


@pytest.fixture
def site(control_plane, tmp_path):
    yield (site := Site(control_plane, tmp_path))
    site.run(prune=True)


def server(source):
    made = workload("server", "serve")
    made["metadata"]["labels"] = {"serves": "weights"}
    pod = made["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "weights", **source}]
    pod["containers"][0]["volumeMounts"] = [{"name": "weights", "mountPath": "/weights", "readOnly": False}]
    return made


def chart(folder, text):
    write(folder / "chart/Chart.yaml", "{apiVersion: v2, name: server, version: 1.0.0}")
    write(folder / "chart/templates/all.yaml", text)
    return {"name": "server", "chart": str(folder / "chart"), "wait": False}


def dropped(plane, manifest):
    resources = Resources(plane.admin)
    return volumes.would_be_dropped(resources, [resources.placed(manifest, "default")])


def test_a_manifest_whose_volume_would_be_dropped_is_refused_before_any_change(site):
    listed = [site.manifest("first", config_map("a")), site.manifest("model", server(IMAGE), namespace="not-yet")]
    for check_mode in (True, False):
        refused = site.run(manifests=listed, check_mode=check_mode)
        assert refused["states"] == {"first": ("install", "due"), "model": ("install", "failed")}
        assert "drops the volume weights of Deployment/not-yet/server, mounted at /weights" in refused["problem"]
        assert "needs Kubernetes 1.35" in refused["problem"]
    assert not refused["changed"] and not site.states() and not site.api.exists("/api/v1/namespaces/not-yet")


def test_an_upgrade_is_refused_and_what_was_stored_without_its_volume_is_not_ready(site, monkeypatch):
    def run(source, wait=False):
        return site.run(manifests=[site.manifest("model", server(source), namespace="default", wait=wait)])

    run({"emptyDir": {}})
    assert run(IMAGE)["states"] == {"model": ("upgrade", "failed")}
    assert site.api.get("/apis/apps/v1/namespaces/default/deployments/server")["metadata"]["generation"] == 1
    with monkeypatch.context() as unchecked:
        unchecked.setattr(volumes, "_dropped", lambda *_: None)
        run(IMAGE)
    (result,) = run(IMAGE, wait=True)["notes"]["addons"]
    assert result["state"] == "not_ready" and "drops the volume weights" in result["problem"]


def test_a_chart_is_judged_as_it_renders_for_this_cluster(site, tmp_path):
    refused = site.run([chart(tmp_path, yaml.safe_dump(server(IMAGE)))])
    assert refused["states"] == {"server": ("install", "failed")} and not site.history("server")
    assert "needs Kubernetes 1.35" in refused["problem"]
    either = (yaml.safe_dump(server(source)) for source in ({"emptyDir": {}}, IMAGE))
    text = '{{ if lookup "v1" "Namespace" "" "default" }}\n%s{{ else }}\n%s{{ end }}' % (*either,)  # noqa: UP031
    assert site.run([chart(tmp_path, text)])["states"] == {"server": ("install", "applied")}


def test_a_chart_that_has_no_dry_run_is_taken_back(site, tmp_path, monkeypatch):
    monkeypatch.setattr(Helm, "rehearse", lambda *_: "")
    failed = site.run([chart(tmp_path, yaml.safe_dump(server(IMAGE)))])
    assert failed["states"] == {"server": ("install", "rolled_back")} and "drops the volume" in failed["problem"]


def test_every_pod_spec_and_a_projected_source_count(control_plane):
    template = server(IMAGE)["spec"]["template"]
    template["spec"]["restartPolicy"] = "Never"
    spec = {"schedule": "0 0 * * *", "jobTemplate": {"spec": {"template": template}}}
    nightly = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec}
    assert "weights of CronJob/default/nightly" in dropped(control_plane, nightly)
    sources = [{"configMap": {"name": "a"}}, {"clusterTrustBundle": {"name": "roots", "path": "roots.pem"}}]
    assert "ClusterTrustBundleProjection" in dropped(control_plane, server({"projected": {"sources": sources}}))


@pytest.mark.parametrize(
    "source",
    [
        {},
        {"emptyDir": None},
        {"emptyDir": {"medium": "", "sizeLimit": "1024Mi"}, "image": None},
        {"configMap": {"name": "a", "items": [], "optional": False}},
        {"persistentVolumeClaim": {"claimName": "a", "readOnly": False}},
        {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}, {"downwardAPI": {}}]}},
    ],
    ids=json.dumps,
)
def test_what_the_server_defaults_normalises_or_omits_is_no_loss(control_plane, source):
    resources = Resources(control_plane.admin)
    manifest = resources.placed(server(source), "default")
    assert volumes._dry_run(resources, manifest) and not dropped(control_plane, manifest)


@contextmanager
def webhook(plane, folder, patch):
    """It gives the Deployments of `server` that JSON patch."""

    def answer(request):
        review = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        return 200, {"Content-Type": "application/json"}, json.dumps(review | {"response": response}).encode()

    authority = pki.Authority(folder, "webhook-ca")
    with web_server(answer, authority.issue_files("webhook", "webhook", names=["127.0.0.1"])) as running:
        hook = {"name": "volumes.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
        hook["clientConfig"] = {"url": running.url, "caBundle": base64.b64encode(authority.path.read_bytes()).decode()}
        hook["rules"] = [{key: ["*"] for key in ("apiGroups", "apiVersions", "operations", "resources")}]
        hook["objectSelector"] = {"matchLabels": {"serves": "weights"}}
        plane.admin.create(HOOKS, {"metadata": {"name": "volumes"}, "webhooks": [hook]})
        try:
            yield running
        finally:
            plane.admin.delete(f"{HOOKS}/volumes")


def test_what_a_webhook_removes_or_replaces_is_no_loss(control_plane, tmp_path):
    volume, mount, patch = f"{POD}/volumes/0", f"{POD}/containers/0/volumeMounts/0", []
    removed = [{"op": "remove", "path": path} for path in (volume, mount)]
    renamed = [{"op": "replace", "path": f"{mount}/name", "value": "other"}]

    def replaced(name):
        return [{"op": "replace", "path": volume, "value": {"name": name, "csi": {"driver": "image.example.com"}}}]

    with webhook(control_plane, tmp_path, patch) as hook:
        eventually(lambda: dropped(control_plane, server(IMAGE)) and hook.requests)
        resources, of_the_host = Resources(control_plane.admin), {"hostPath": {"path": "/srv"}}
        for source, patch[:], stored in (
            (of_the_host, removed, []),
            (of_the_host, replaced("weights"), ["weights"]),
            (IMAGE, replaced("weights"), ["weights"]),
            (IMAGE, replaced("other") + renamed, ["other"]),
        ):
            manifest = resources.placed(server(source), "default")
            assert list(volumes._volumes(volumes._dry_run(resources, manifest))) == stored
            assert not dropped(control_plane, manifest)
