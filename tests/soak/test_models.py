"""A real model on a site with no route out: through a bundle, and through the real registry.

The machine itself is the connected host. It needs a way to Hugging Face, or to the mirror in HF_ENDPOINT.
"""

import json
import os
import shutil
import ssl
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from huggingface_hub import HfApi

from tests.fleet import task
from tests.integration.runs import get, module, onboard, play, set_variables
from tests.lab import busybox, image, network
from tests.lab.airgap_images import K3S_BUSYBOX
from tests.lab.lab import STABLE, Host, Lab, Site
from tests.lab.machine import write
from tests.lab.pods import run_pod
from tests.lab.registry import PULL, PUSH, Registry
from tests.unit.manual.pages import fenced
from tests.unit.registry.models.conftest import safetensors
from tests.unit.registry.models.test_import import writes

pytestmark = pytest.mark.lab

# The puller gets nothing from the bundle, so it has to fetch every layer from the registry.
HOSTS = {"gw": "192.0.2.1", "worker": "192.0.2.11", "puller": "192.0.2.12"}
SITE = Site("harbour", "203.0.113.10", [Host(name, "plain", address) for name, address in HOSTS.items()])
MODEL, NAME = "sentence-transformers/all-MiniLM-L6-v2", "models/sentence-transformers/all-minilm-l6-v2"
INCLUDE = ["model.safetensors", "*.json", "*.txt"]


@pytest.fixture(scope="module")
def published():
    (file,) = (each for each in HfApi().list_repo_tree(MODEL) if each.path == "model.safetensors")
    return file.lfs.sha256


@pytest.fixture(scope="module")
def site(published, tmp_path_factory):
    outside, public, own = (tmp_path_factory.mktemp(name) for name in ("outside", "public", "own"))
    with Registry(public, None) as plain:
        plain.push("library/busybox", "1", busybox.layer_of(image.build()), {"Env": ["PATH=/bin"]}, ["amd64", "arm64"])
    with Registry(public, None, tls=True) as bases, Registry(own) as registry, Lab([SITE]) as lab:
        roots = Path(ssl.get_default_verify_paths().cafile).read_text() + bases.ca_cert
        home = lab.directory / "home"
        environment = os.environ | {"HOME": str(outside), "SSL_CERT_FILE": str(write(outside / "roots.pem", roots))}
        environment |= {"ACCELFLEET_STORE": str(home / ".local/share/accelfleet/fleet.db")}
        environment |= {"ACCELFLEET_MASTER_KEY_FILE": str(home / ".config/accelfleet/master.key")}

        def connected(playbook, **variables):
            command = [Path(sys.executable).with_name("ansible-playbook"), playbook, "-e", json.dumps(variables)]
            done = subprocess.run(
                command, env=environment, cwd=outside, stdin=subprocess.DEVNULL, capture_output=True, text=True
            )
            print(done.stdout, done.stderr)
            assert done.returncode == 0

        def gather():
            connected("accelfleet.core.bundle", **settings, bundle_models=[wanted, "ours"])
            listed = json.loads((lab.directory / "bundle/manifest.json").read_text())["models"]
            return {name: each["image"] for name, each in listed.items()}

        wanted = {"model": MODEL, "include": INCLUDE, "base_image": f"{bases.host}/library/busybox:1"}
        settings = {"bundle_dest": str(lab.directory / "bundle"), "bundle_architectures": "amd64"}
        settings |= {"k3s_version": STABLE, "bundle_ask_devices": False}
        # K3s is to be had only inside the lab, and the model only outside.
        play(lab, "bundle", home="connected", **settings)
        write(outside / "ours/model.safetensors", safetensors(b"first"))
        images = gather()
        set_variables(lab, "puller", k3s_bundle_models="none")
        onboard(lab, k3s_bundle="bundle", k3s_version=STABLE, onboard_register=True, onboard_purposes=["secrets"])
        assert not module(lab, "cluster", name="harbour", air_gapped=True).get("failed")
        places = {"outside": outside, "own": own, "lab": lab, "registry": registry}
        yield SimpleNamespace(**places, connected=connected, gather=gather, wanted=wanted, images=images)


def models_on(lab, host, *filters):
    listing = lab.on(host, f"k3s ctr images ls -q {' '.join(filters)}").stdout.split()
    return {name for name in listing if name.startswith("accelfleet.invalid/")}


def pinned_on(lab, host):
    return models_on(lab, host, """'labels."io.cri-containerd.pinned"==pinned'""")


def test_a_bundle_brings_the_models_to_the_nodes_that_run_workloads(site):
    assert models_on(site.lab, "worker") == pinned_on(site.lab, "worker") == set(site.images.values())
    assert models_on(site.lab, "gw") == models_on(site.lab, "puller") == set()
    assert "model" not in site.lab.on("worker", "find /var/lib/rancher/k3s/agent -maxdepth 2").stdout
    (listed,) = (each for each in module(site.lab, "model_info")["models"] if each["model"] == MODEL)
    assert (listed["nodes"], listed["license"], len(listed["revision"])) == (["worker"], "apache-2.0", 40)


def test_the_manuals_add_on_reads_the_publishers_weights_and_no_model_is_copied_twice(site, published):
    lab = site.lab
    (text,) = (each.text for each in fenced("yaml") if "initContainers" in each.text and NAME in each.text)
    deployment = yaml.safe_load(text)
    server = {"image": K3S_BUSYBOX, "args": ["httpd", "-f", "-p", "8080", "-h", "/weights"]}
    deployment["spec"]["template"]["spec"]["containers"][0] |= server
    deployment["spec"]["template"]["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "worker"}
    # With its quotes as they are, for Jinja.
    write(lab.directory / "inventory/minilm.yaml.j2", json.dumps(deployment, indent=1))
    listed = [{"name": "minilm", "template": "minilm.yaml.j2", "namespace": "serving"}]
    set_variables(lab, "all", addons_manifests=listed, minilm_digest=site.images[NAME].partition("@")[2])
    run = play(lab, "addons", k3s_bundle="bundle", addons_timeout=60, addons_settle=1)
    (pod,) = get(lab, "gw", "pods", "-n", "serving")["items"]
    fetch = "wget -qO- http://127.0.0.1:8080/model.safetensors | sha256sum"
    said = lab.kubectl("gw", "exec", "-n", "serving", pod["metadata"]["name"], "--", "sh", "-c", fetch).stdout
    assert (pod["spec"]["nodeName"], said.split()[0]) == ("worker", published)
    assert "Looking for the bundle's models" in run.output and "Copy the model" not in run.output


def test_a_pod_pulls_the_publishers_weights_from_the_registry_and_a_second_import_sends_nothing(site, published):
    lab, registry = site.lab, site.registry
    for enter in (network.enter("controller"), lab.enter_network("puller")):
        registry.serve(enter)
    accounts = PULL | {f"push_{name}": value for name, value in PUSH.items()}
    address = {"address": f"{registry.host}/team", "plain_http": True, "namespaces": ["default"]}
    assert not module(lab, "image_registry", cluster="harbour", **address, **accounts).get("failed")

    def imported():
        save = {"ansible.builtin.copy": {"content": "{{ done | to_json }}", "dest": str(site.outside / "done.json")}}
        tasks = [task("model_import", "done", **site.wanted, cluster="harbour"), save]
        plays = [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]
        site.connected(write(site.outside / "import.yml", yaml.safe_dump(plays)))
        return json.loads((site.outside / "done.json").read_text())

    first = imported()
    assert first["image"] == f"{registry.host}/team/{site.images[NAME].partition('/')[2]}"
    sent = writes(registry)
    shutil.rmtree(site.outside / ".cache/accelfleet/models")
    again = imported()
    assert (again["changed"], again["sent"], again["downloaded"], again["image"]) == (False, 0, 0, first["image"])
    assert sent and writes(registry) == sent

    container = {"name": "main", "image": first["image"], "command": ["sha256sum", "/models/model.safetensors"]}
    pod = {"containers": [container], "imagePullSecrets": [{"name": "accelfleet-registry"}], "nodeName": "puller"}
    assert run_pod(lab, "gw", "reader", "", **pod).split()[0] == published
    stored = max(site.own.rglob("data"), key=lambda path: path.stat().st_size).parent.name
    assert f"GET /v2/team/{NAME}/blobs/sha256:{stored}" in registry.requests()


def test_a_newer_model_needs_room_and_releases_the_one_that_it_replaces(site):
    lab = site.lab
    write(site.outside / "ours/model.safetensors", safetensors(b"second"))
    newer = site.gather()
    manifest = lab.directory / "bundle/manifest.json"
    parts = json.loads(text := manifest.read_text())
    parts["files"][parts["models"]["models/ours"]["file"]]["size"] = shutil.disk_usage(lab.directory).total
    manifest.write_text(json.dumps(parts))
    try:
        refused = play(lab, "addons", k3s_bundle="bundle", succeeds=False)
    finally:
        manifest.write_text(text)
    assert "so none was copied" in " ".join(refused.output.split())
    play(lab, "addons", k3s_bundle="bundle")
    assert pinned_on(lab, "worker") == set(newer.values())
    assert models_on(lab, "worker") - pinned_on(lab, "worker") == {site.images["models/ours"]}
