"""Models into a bundle, and from there into a registry and the store. tests/soak/test_models.py has the nodes."""

import json
import shutil
from collections import namedtuple

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s.models import check_room
from ansible_collections.accelfleet.core.plugins.module_utils._roles.addons.bundling import gather_charts
from ansible_collections.accelfleet.core.plugins.module_utils._roles.addons.model import Manifests
from ansible_collections.accelfleet.core.plugins.module_utils._roles.bundle import image_names, summary
from ansible_collections.accelfleet.core.plugins.module_utils._roles.bundle.folder import filling
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.collect import Scope, Target, gather

from tests.unit.hardware.nodes import node
from tests.unit.roles.bundle.calls import call
from tests.unit.roles.report.fleets import report_of

from .conftest import FILES, MODEL, folder_of, register, safetensors, unpacked
from .test_import import DIGEST, IN_IMAGE, pulled, writes

IMAGE = f"accelfleet.invalid/models/acme/tiny-lm@{DIGEST}"


def fill(tmp_path, models, check_mode=False):
    return call("bundle_models", check_mode, dest=str(tmp_path / "bundle"), models=models, start=str(tmp_path))


def share(tmp_path, **options):
    return call("bundle_models_info", bundle=str(tmp_path / "bundle"), run_directory=str(tmp_path), **options)["models"]


def test_a_bundle_fetches_a_model_once_and_a_newer_one_replaces_it(hub, tmp_path):
    folder_of(tmp_path / "own", {"w.safetensors": safetensors(b"ours")})
    assert len(fill(tmp_path, f"{MODEL}, own", check_mode=True)["added"]) == 2
    assert not (tmp_path / "bundle").exists() and hub.downloads() == []
    fill(tmp_path, f"{MODEL}, own")
    shutil.rmtree(tmp_path / ".cache")
    asked = hub.downloads()
    assert not fill(tmp_path, [{"model": MODEL}, "own"])["changed"] and hub.downloads() == asked

    assert [each["image"] for each in share(tmp_path, choice=MODEL, images=False)] == [IMAGE]
    assert [len(share(tmp_path, choice=each)) for each in (None, "all", "own", False, "none", [])] == [2, 2, 1, 0, 0, 0]
    assert share(tmp_path, images=False) == []
    with pytest.raises(FleetError, match="lacks the model acme/other"):
        share(tmp_path, choice="Acme/Other")
    (archive,) = tmp_path.glob("bundle/models/*tiny*")
    archive.write_bytes(archive.read_bytes()[:-1])
    with pytest.raises(FleetError, match="does not match its checksum"):
        share(tmp_path, verify=[IMAGE])

    hub.publish(MODEL, FILES | {"config.json": b"{ }"})
    (newer,) = fill(tmp_path, MODEL)["added"]
    with filling(tmp_path / "bundle", False) as folder:
        folder.prune()
    assert list(tmp_path.glob("bundle/models/*")) == [tmp_path / "bundle" / newer]


@pytest.mark.parametrize(
    ("models", "said"),
    [
        ([{"model": MODEL, "revison": "a"}], "item 1: there is no key 'revison'. Did you mean revision?"),
        ([{"model": MODEL, "revision": 1.1}], "revision is no text"),
        ([MODEL, f"{MODEL}@v2"], "item 2: an earlier item is also called"),
    ],
)
def test_a_slip_in_the_list_is_refused(fleet, tmp_path, models, said):
    with pytest.raises(FleetError, match=said):
        fill(tmp_path, models)


def test_the_store_and_the_report_list_what_the_registry_and_the_nodes_have(fleet, hub, registry, tmp_path):
    register(fleet, registry, node("a"), node("b"))
    fill(tmp_path, MODEL)
    options = {"cluster": "prod", "bundle": str(tmp_path / "bundle")}
    (there,) = fleet.bundle_push(**options)["pushed"]
    assert unpacked(pulled(registry, there, tmp_path / "pulled"), DIGEST) == IN_IMAGE
    before = writes(registry)
    assert not fleet.bundle_push(**options)["changed"] and writes(registry) == before
    assert not fleet.model_import(model=MODEL, cluster="prod")["changed"]

    def record(name, images):
        given = {"cluster": "Prod", "node": name, "images": images, "models": share(tmp_path)}
        return call("node_models_record", **fleet.options, **given)["changed"]

    changes = [record("a", [IMAGE]), record("b", [IMAGE]), record("b", [IMAGE]), record("a", []), record("c", [IMAGE])]
    assert changes == [True, True, False, True, False]
    with fleet.opened() as store:
        rows = report_of(*gather(store, [Target("prod", store.get(CLUSTER, "prod"))], Scope(), live=False))["models"]
    assert {row["where"]: row["nodes"] for row in rows} == {"registry": None, "nodes": ["b"]}
    assert {(row["revision"], row["license"], row["size"]) for row in rows} == {
        (hub.commit, "apache-2.0", sum(map(len, IN_IMAGE.values())))
    }


def test_a_bundle_without_models_keeps_the_form_that_earlier_releases_read(tmp_path):
    with filling(tmp_path, False):
        pass
    assert "models" not in json.loads((tmp_path / "manifest.json").read_text())


def test_an_add_on_may_name_a_bundles_model_by_its_digest():
    pod = {"initContainers": [{"image": IMAGE}], "containers": [{"image": "team/server:1"}]}
    assert list(image_names.images_in([{"spec": pod}], "The add-on")) == ["docker.io/team/server:1"]


@pytest.mark.parametrize(
    "spec",
    [
        lambda image: {"initContainers": [{"image": image}]},
        lambda image: {"volumes": [{"image": {"reference": image.replace("@", ":tag@")}}]},
        lambda image: {"predictor": {"storageUri": f"oci://{image}", "prefix": "accelfleet.invalid/models"}},
    ],
    ids=["container", "volume", "kserve"],
)
def test_an_add_on_may_name_no_model_that_the_bundle_lacks(fleet, tmp_path, spec):
    def gather_for(image, check_mode=False):
        addon, warnings = Manifests(name="minilm", namespace="a", objects=[{"spec": spec(image)}]), []
        with filling(tmp_path / "bundle", check_mode) as folder:
            gather_charts(folder, [addon], tmp_path / "helm", warnings)
        return warnings

    assert "unless bundle_models brings it" in gather_for(IMAGE, check_mode=True)[0]
    with pytest.raises(FleetError, match=f"minilm needs {IMAGE}, which is not in this bundle. Add the model"):
        gather_for(IMAGE)
    fill(tmp_path, [{"model": folder_of(tmp_path / "m"), "name": "models/acme/tiny-lm"}])
    assert gather_for(IMAGE) == []
    for wrong in (IMAGE.replace(DIGEST, "sha256:DIGEST"), IMAGE.partition("@")[0] + ":latest"):
        with pytest.raises(FleetError, match=f"That has {IMAGE}"):
            gather_for(wrong)


def test_the_summary_has_a_small_models_size_and_names_what_was_removed(fleet, tmp_path):
    fill(tmp_path, folder_of(tmp_path / "small", {"w.safetensors": safetensors(bytes(5000))}))
    with filling(tmp_path / "bundle", True) as folder:
        lines = summary.contents(folder.path, folder.manifest)
    removed = [*(f"apt/{number}.deb" for number in range(20)), "models/models+old@1.tar"]
    part = {"added": [], "removed": removed, "lines": lines, "releases": {}, "models": {}}
    said = "\n".join(summary.summarise("b", [part], [], False)["lines"])
    assert "(5.0 KiB)" in said and "removed models/models+old@1.tar, apt/0.deb" in said


def test_a_node_needs_room_for_the_layers_their_files_one_archive_and_the_kubelets_reserve(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SUDO_USER", raising=False)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Disk", "total free")(100 << 30, 45 << 30))
    check_room(tmp_path, [10 << 30, 5 << 30])
    with pytest.raises(FleetError, match=r"need 42\.0 GiB .* unless 5\.0 GiB more stay free\. It has 45\.0 GiB"):
        check_room(tmp_path, [10 << 30, 6 << 30])
