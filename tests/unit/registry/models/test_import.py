"""model_import with the stand-in hub and the real registry."""

import json
import os
import shutil
import subprocess
import time
from collections import namedtuple

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base import progress
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER
from ansible_collections.accelfleet.core.plugins.module_utils._registry.models import importing
from ansible_collections.accelfleet.core.plugins.module_utils._registry.repository import Repository
from ansible_collections.accelfleet.core.plugins.module_utils._registry.sign_in import Answer
from ansible_collections.accelfleet.core.plugins.plugin_utils import _progress

from tests.lab import origins
from tests.lab.model_hub import TOKEN, link_to
from tests.lab.registry import PULL, Registry
from tests.unit.hardware.nodes import node

from .conftest import FILES, MODEL, TAKEN, WEIGHTS, folder_of, register, safetensors, unpacked

# Pods are pinned to digests, so no release of ours or of a library may change this one.
DIGEST = "sha256:9c8f628fe26f99ad05c2735571393cbd4539278f7d447a5c732abc652a66d360"
IN_IMAGE = {f"models/{path}": content for path, content in TAKEN.items()}


def writes(registry):
    return [each for each in registry.requests() if each.startswith(("POST", "PATCH", "PUT"))]


def pulled(registry, image, dest, account=PULL):
    """By skopeo, which checks every digest."""
    login = ["--src-tls-verify=false", "--src-creds={username}:{password}".format_map(account)]
    source = f"docker://{registry.host}/{image.partition('/')[2]}"
    copy = ["copy", "--quiet", "--all", "--preserve-digests", "--dest-oci-accept-uncompressed-layers"]
    subprocess.run([origins.skopeo(), "--insecure-policy", *copy, *login, source, f"oci:{dest}"], check=True)
    return dest


def test_a_folder_needs_no_store_and_gives_the_same_digest_whatever_its_times_and_modes(fleet, tmp_path):
    dest, options = tmp_path / "images", {"model": folder_of(tmp_path / "My Model")}
    assert fleet.model_import(**options, dest=str(dest), check_mode=True)["digest"] == DIGEST and not dest.exists()
    done = fleet.model_import(**options, dest=str(dest))
    assert done["image"] == f"accelfleet.invalid/models/my-model@{DIGEST}"
    assert (done["license"], done["left_out"]) == ("apache-2.0", ["pytorch_model.bin"])
    assert "left out" in done["warnings"][0] and "include: ['*', 'pytorch_model.bin']" in done["warnings"][0]
    assert unpacked(dest, DIGEST) == IN_IMAGE and not fleet.path.exists()
    os.utime(tmp_path / "My Model/config.json", (1, 1))
    (tmp_path / "My Model/config.json").chmod(0o700)
    again = fleet.model_import(**options, dest=str(dest))
    assert (again["digest"], again["changed"], again["sent"]) == (DIGEST, False, 0)

    layer = max(dest.glob("blobs/sha256/*"), key=lambda path: path.stat().st_size)
    layer.write_bytes(bytes(size := layer.stat().st_size))
    assert fleet.model_import(**options, dest=str(dest))["sent"] == size
    assert unpacked(dest, DIGEST) == IN_IMAGE
    (tmp_path / "My Model/config.json").write_text("{ }")
    assert fleet.model_import(**options, dest=str(dest))["sent"] < len(WEIGHTS) / 10
    assert len(json.loads((dest / "index.json").read_text())["manifests"]) == 2


def test_what_is_no_model_or_no_layout_is_refused(fleet, tmp_path, monkeypatch):
    model, dest = folder_of(tmp_path / "m"), str(tmp_path / "images")

    def refusal(code, **options):
        return fleet.refusal("model_import", code, **{"model": model, "dest": dest} | options)

    assert "is no folder on this host" in refusal("not_found", model="/no/such/folder")
    assert "is a file" in refusal("invalid_input", model=f"{model}/empty")
    assert "either cluster" in refusal("invalid_input", cluster="prod")
    assert "lies in the model's folder" in refusal("invalid_input", dest=f"{model}/image")
    assert "is no OCI layout" in refusal("invalid_input", dest=folder_of(tmp_path / "theirs", {"a": b""}))
    (tmp_path / "m/link").symlink_to(tmp_path / "theirs/a")
    assert "outside the model's folder" in refusal("refused")
    (tmp_path / "m/link").unlink()
    (tmp_path / "m/x.safetensors").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\n")
    assert "git lfs pull" in refusal("invalid_input")
    assert not os.path.exists(dest)  # noqa: PTH110
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Disk", "free")(1000))
    assert "Make room" in refusal("refused", include=["model.safetensors"])


def test_a_snapshot_in_the_librarys_cache_is_a_folder(fleet, tmp_path):
    home = tmp_path / "hub/models--Acme--Tiny-LM"
    folder_of(home / "blobs", {"1": WEIGHTS})
    (snapshot := home / "snapshots/abc").mkdir(parents=True)
    (snapshot / "pytorch_model.bin").symlink_to("../../blobs/1")
    done = fleet.model_import(model=str(snapshot), dest=str(tmp_path / "images"))
    assert "/models/acme/tiny-lm@" in done["image"] and "can run code" in done["warnings"][0]
    assert unpacked(tmp_path / "images", done["digest"]) == {"models/pytorch_model.bin": WEIGHTS}

    options = {"model": str(home), "dest": str(tmp_path / "images")}
    assert "no snapshot of 'main'" in (said := fleet.refusal("model_import", "not_found", **options)) and "abc" in said
    folder_of(home, {"refs/main": b"abc", "refs/v2": b"def\n", "snapshots/def/model.safetensors": WEIGHTS})
    whole = fleet.model_import(**options)
    assert (whole["image"], whole["revision"], done["revision"]) == (done["image"], "abc", "abc")
    assert fleet.model_import(**options, revision="v2")["files"] == ["model.safetensors"]
    above = options | {"model": str(home.parent)}
    assert "model: hub/models--Acme--Tiny-LM." in fleet.refusal("model_import", "invalid_input", **above)


def test_two_models_under_one_name_get_a_warning_once(fleet, registry, tmp_path):
    register(fleet, registry)
    a, b = (folder_of(tmp_path / each / "final", {"w.safetensors": safetensors(each.encode())}) for each in "ab")
    warnings = [fleet.model_import(model=each, cluster="prod")["warnings"] for each in (a, b, b, a)]
    assert [len(each) for each in warnings] == [0, 1, 0, 0] and f"models/final also holds {a}" in warnings[1][0]


@pytest.mark.parametrize("option", [{"revision": 1.10}, {"revision": 8}, {"name": 1.10}, {"include": [1.10]}], ids=str)
def test_a_number_is_not_taken_for_what_was_typed(fleet, hub, tmp_path, option):
    hub.publish(MODEL, FILES, ref="1.1")
    assert "Put it in quotes" in fleet.refusal(
        "model_import", "invalid_input", model=MODEL, dest=str(tmp_path), **option
    )


def test_a_model_of_the_hub_is_pushed_once_and_listed(fleet, hub, registry, tmp_path):
    register(fleet, registry)
    options = {"model": MODEL, "cluster": "prod"}
    planned = fleet.model_import(**options, check_mode=True)
    assert (planned["changed"], planned["image"], hub.downloads(), writes(registry)) == (True, None, [], [])
    done = fleet.model_import(**options)
    assert done["image"] == f"{registry.host}/team/models/acme/tiny-lm@{DIGEST}"
    assert "pytorch_model.bin" not in hub.downloads()
    assert unpacked(pulled(registry, done["image"], tmp_path / "pulled"), DIGEST) == IN_IMAGE
    (listed,) = fleet.model_info()["models"]
    about = {"model": MODEL, "revision": hub.commit, "license": "apache-2.0", "size": sum(map(len, TAKEN.values()))}
    assert listed.items() >= (about | {"cluster": "prod", "image": done["image"], "where": "registry"}).items()

    # As in a job of AWX, which starts with no cache.
    shutil.rmtree(tmp_path / ".cache")
    before = writes(registry), hub.downloads()
    for check_mode in (True, False):
        again = fleet.model_import(**options, check_mode=check_mode)
        assert (again["changed"], again["image"], again["sent"]) == (False, done["image"], 0)
    assert (writes(registry), hub.downloads()) == before

    hub.publish(MODEL, FILES | {"config.json": b"{ }"})
    assert fleet.model_import(**options)["sent"] < len(WEIGHTS) / 10
    assert fleet.model_import(**options, revision=hub.commit)["image"] == done["image"]
    assert len(fleet.model_info(cluster="prod")["models"]) == 2


def test_the_registry_counts_and_not_the_store(fleet, hub, registry, tmp_path):
    register(fleet, registry)
    fleet.model_import(model=MODEL, cluster="prod")
    storage = registry._folder / "storage"
    shutil.rmtree(max(storage.rglob("data"), key=lambda path: path.stat().st_size).parent)
    mended = fleet.model_import(model=MODEL, cluster="prod")
    assert mended["changed"] and mended["sent"] > len(WEIGHTS) and mended["downloaded"] == 0
    shutil.rmtree(storage)
    hub.publish(MODEL, FILES | {"config.json": b"{ }"})
    newer = fleet.model_import(model=MODEL, cluster="prod")
    assert [each["image"] for each in fleet.model_info()["models"]] == [newer["image"]]


@pytest.mark.parametrize("path", ["model.safetensors", "config.json"])
def test_a_file_that_is_not_the_publishers_is_not_used(fleet, hub, tmp_path, path):
    options, hub.damaged = {"model": MODEL, "dest": str(tmp_path / "images")}, {path}
    assert f"{path} of {MODEL} does not match" in fleet.refusal("model_import", "refused", **options)
    assert not (tmp_path / "images/index.json").exists()
    hub.damaged = set()
    assert fleet.model_import(**options)["digest"] == DIGEST
    cached = max((tmp_path / ".cache").rglob("*"), key=lambda each: each.stat().st_size)
    cached.write_bytes(WEIGHTS[::-1])
    assert not fleet.model_import(**options)["changed"]
    elsewhere = fleet.model_import(model=MODEL, dest=str(tmp_path / "other"))
    assert (elsewhere["digest"], elsewhere["downloaded"]) == (DIGEST, len(WEIGHTS))


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_cut_download_goes_on_in_the_next_run(fleet, hub, tmp_path, has_ranges, monkeypatch):
    monkeypatch.setenv(progress.VARIABLE, str(tmp_path / "progress"))
    options, hub.link.cut_at, hub.has_ranges = {"model": MODEL, "dest": str(tmp_path / "i")}, 700_000, has_ranges
    assert "Signature" not in fleet.refusal("model_import", "unreachable", **options)
    share = sum(path.stat().st_size for path in tmp_path.glob(".cache/*/models/*")) / sum(map(len, TAKEN.values()))
    assert f" {share:.0%} of 1.0 MiB. The connection was lost" in (tmp_path / "progress").read_text() and share > 0.5
    hub.link.cut_at = None
    done = fleet.model_import(**options)
    assert done["digest"] == DIGEST and (done["downloaded"] < len(WEIGHTS) / 2) == has_ranges


def test_a_download_that_is_cut_for_a_moment_goes_on_in_the_same_run(fleet, hub, tmp_path):
    hub.link.cut_at, hub.link.mends = 700_000, True
    done = fleet.model_import(model=MODEL, dest=str(tmp_path / "images"))
    assert (done["digest"], done["downloaded"], hub.link.cut_at) == (DIGEST, done["size"], None)


@pytest.mark.parametrize("mends", [True, False])
def test_a_cut_push_goes_on(fleet, registry, tmp_path, mends):
    """Through a link that goes down in the middle of a chunk of the second layer. This registry then drops it."""
    files = {"a.safetensors": WEIGHTS, "b.safetensors": safetensors(WEIGHTS[::-1])}
    options = {"model": folder_of(tmp_path / "m", files), "cluster": "prod"}
    with link_to(registry.host) as link:
        register(fleet, registry, host=link.host)
        link.cut_at, link.mends = len(WEIGHTS) + 700_000, mends
        if not mends:
            assert "The push was cut" in fleet.refusal("model_import", "unreachable", **options)
            link.cut_at = None
        done = fleet.model_import(**options)
        assert link.cut_at is None and link.carried < 2.9 * len(WEIGHTS)
    assert unpacked(pulled(registry, done["image"], tmp_path / "p"), done["digest"]) == {
        f"models/{path}": content for path, content in files.items()
    }


def test_a_push_that_ends_between_two_chunks_sends_only_the_rest(fleet, registry, tmp_path, monkeypatch):
    register(fleet, registry)
    options, real = {"model": folder_of(tmp_path / "m"), "cluster": "prod"}, Repository.ask

    def ask(self, method, place, headers=None, *rest):
        if method == "PATCH" and headers["Content-Range"].startswith(f"{6 << 17}-"):
            raise KeyboardInterrupt
        return real(self, method, place, headers, *rest)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Repository, "ask", ask)
        fleet.model_import(**options)
    done = fleet.model_import(**options)
    assert done["digest"] == DIGEST and done["sent"] < 0.3 * len(WEIGHTS)


def test_a_registry_that_takes_no_chunks_gets_the_layer_whole(fleet, registry, tmp_path, monkeypatch):
    register(fleet, registry)
    real = Repository.ask

    def ask(self, method, *rest):
        return Answer("", 405, {}, b"") if method == "PATCH" else real(self, method, *rest)

    monkeypatch.setattr(Repository, "ask", ask)
    done = fleet.model_import(model=folder_of(tmp_path / "m"), cluster="prod")
    assert unpacked(pulled(registry, done["image"], tmp_path / "p"), DIGEST) == IN_IMAGE


def test_a_token_service_grants_the_push_and_a_pull_account_is_refused(fleet, tmp_path):
    options = {"model": folder_of(tmp_path / "m"), "cluster": "prod"}
    with Registry(tmp_path, "token", tls=True) as registry:
        register(fleet, registry, account=PULL, ca_cert=registry.ca_cert)
        said = fleet.refusal("model_import", "refused", **options)
        assert "The account puller may not write" in said and PULL["password"] not in said
        fleet.options["store"] = str(tmp_path / "other.db")
        register(fleet, registry, ca_cert=registry.ca_cert)
        assert fleet.model_import(**options)["digest"] == DIGEST


def test_a_gated_models_token_comes_from_the_store_and_goes_only_to_the_hub(fleet, hub, tmp_path, monkeypatch):
    hub.publish("Acme/Gated", FILES, gated=True)
    hub.publish("Acme/Private", FILES, private=True)
    fleet.fleet_store()
    fleet.fleet_secret(name="hf", data={"token": f"{TOKEN}\r\n"})
    fleet.fleet_secret(name="old", data={"token": "hf_revoked"})

    def refusal(code, model, **options):
        return fleet.refusal("model_import", code, model=model, dest=str(tmp_path / "images"), **options)

    assert "is gated. Accept its terms" in refusal("refused", "Acme/Gated")
    assert "is gated" in refusal("refused", "Acme/Gated", include=["config.json"])
    assert "keeps it private" in refusal("not_found", "Acme/Private")
    for model in ("Acme/Private", "Acme/Gated"):
        said = refusal("refused", model, token_secret="old")
        assert "The token in the secret old was refused" in said and "hf_revoked" not in said and "Store a" not in said
        with monkeypatch.context() as patched:
            patched.setenv("HF_TOKEN", "hf_revoked")
            assert "The token in HF_TOKEN was refused" in refusal("refused", model)
    assert TOKEN not in refusal("invalid_input", "Acme/Gated", token_secret=TOKEN)
    assert "no branch, tag or commit 'v9'" in refusal("not_found", MODEL, revision="v9")
    done = fleet.model_import(model="Acme/Gated", token_secret="hf", dest=str(tmp_path / "images"))
    assert done["digest"] == DIGEST and TOKEN not in json.dumps(done)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_nothing_is_fetched_on_a_node_of_an_air_gapped_cluster(fleet, hub, registry, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "_KUBELET", tmp_path)
    here = node("gw")
    here["status"]["addresses"] = [{"type": "InternalIP", "address": "127.0.0.1"}]
    register(fleet, registry, here)
    with fleet.opened() as store:
        store.write(CLUSTER, "prod", old := store.get(CLUSTER, "prod"), old.body | {"air_gapped": True})
    assert "runs on its node gw" in fleet.refusal("model_import", "refused", model=MODEL, cluster="prod")
    based = {"model": folder_of(tmp_path / "m"), "base_image": "127.0.0.1:9/shell"}
    assert "runs on its node gw" in fleet.refusal("model_import", "refused", **based, cluster="prod")
    assert hub.api.requests == []
    assert fleet.model_import(model=folder_of(tmp_path / "m"), cluster="prod")["digest"] == DIGEST


def test_a_base_image_lies_under_the_files_for_each_of_its_platforms(fleet, registry, tmp_path):
    register(fleet, registry)
    registry.push("tools/shell", "1", bytes(1024), {"Cmd": ["sh"]}, ["amd64", "arm64", "s390x"])
    options = {"model": folder_of(tmp_path / "m"), "cluster": "prod"}
    done = fleet.model_import(**options, base_image=f"{registry.host}/tools/shell:1")
    layout = pulled(registry, done["image"], tmp_path / "pulled")

    def read(digest):
        return json.loads((layout / "blobs" / digest.replace(":", "/")).read_text())

    listed = read(done["digest"])["manifests"]
    assert [each["platform"]["architecture"] for each in listed] == ["amd64", "arm64"]
    manifest = read(listed[1]["digest"])
    config = read(manifest["config"]["digest"])
    assert (config["architecture"], config["config"]["Cmd"]) == ("arm64", ["sh"])
    assert len(manifest["layers"]) == len(config["rootfs"]["diff_ids"]) == len(config["history"]) == len(TAKEN) + 1
    assert not fleet.model_import(**options, base_image=f"{registry.host}/tools/shell:1")["changed"]
    with pytest.raises(FleetError, match="has no 2"):
        fleet.model_import(**options, base_image=f"{registry.host}/tools/shell:2")


def test_advice_on_a_registry_names_only_what_can_be_set(fleet, registry, tmp_path):
    model, base = folder_of(tmp_path / "m"), f"{registry.host}/tools/shell:1"
    said = fleet.refusal("model_import", "refused", model=model, dest=str(tmp_path / "out"), base_image=base)
    assert "must be public, and on TLS" in said and "plain_http" not in said
    register(fleet, registry, plain_http=False)
    assert "those of image_registry" in fleet.refusal("model_import", "refused", model=model, cluster="prod")


def test_a_modules_progress_is_shown(monkeypatch):
    shown = []
    monkeypatch.setattr(_progress, "_RELAY_SECONDS", 0.01)
    monkeypatch.setattr(_progress, "show", shown.extend)
    with _progress.relayed("localhost") as path:
        monkeypatch.setenv(progress.VARIABLE, path)
        progress.Progress("Pushing", 4 << 30).add(1 << 30)
        deadline = time.monotonic() + 10
        while not shown and time.monotonic() < deadline:
            time.sleep(0.01)
    assert shown == ["    localhost: Pushing: 25% of 4.0 GiB"]
