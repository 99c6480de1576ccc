"""The changelog's upgrade steps, on a site, a store, a backup and a bundle that the last release made.

The site has no way out, so all that it gets comes from that bundle. The tests run in order.
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.benchmarks.against import collection_variables, unpacked
from tests.fleet import MODULES
from tests.integration import ailments
from tests.integration.backups import restore, write, written
from tests.integration.runs import ENVIRONMENT, get, module, onboard, play, set_variables, starts
from tests.lab import busybox, controller, cuda_images, image, mirror, network, origins
from tests.lab.airgap_images import K3S_BUSYBOX
from tests.lab.by_hand import eventually
from tests.lab.lab import STABLE, Host, Lab, Site
from tests.lab.registry import Registry
from tests.lab.web_pods import WebPods

pytestmark = pytest.mark.lab

LAST_RELEASE = "bf7f2cac88cd990bc9819e092f3b39ee4cb714a5"  # 0.4.0
SITE = Site("mine", "203.0.113.10", [Host("gw", "plain", "192.0.2.1"), Host("gpu", "a100", "192.0.2.12")])
HOSTS = ["gw", "gpu"]
PLUGIN = "nvcr.io/nvidia/k8s-device-plugin:lab"
# The lab's hosts have no feature discovery.
CARD_LABELS = [f"nvidia.com/gpu.{each}" for each in ("product=NVIDIA-A100-SXM4-80GB", "count=2", "memory=81920")]
VARIABLES = {
    "k3s_version": STABLE,
    "gpu_operator_values": {"devicePlugin": {"image": PLUGIN}},
    "onboard_purposes": ["projects", "mig_read", "telemetry"],
}
AS_BY_DEFAULT = {"onboard_register": True, "onboard_verify": True}
ONE_GPU = {"limits": {"nvidia.com/gpu": 1}}
GPU_POD = {"containers": [{"name": "main", "image": K3S_BUSYBOX, "command": ["sleep", "3600"], "resources": ONE_GPU}]}
PROJECT = {"cluster": "mine", "project": "training"}
# As the last release's manual has them. Both releases run these same tasks.
GRANTS = """\
- hosts: localhost
  gather_facts: false
  tasks:
    - accelfleet.core.fleet_secret: {name: hub-login, data: {token: of-no-hub}}
    - accelfleet.core.cluster_discovery:
    - accelfleet.core.serving_pool: {cluster: mine, nodes: [gpu]}
    - accelfleet.core.tenant_envelope: {cluster: mine, tenant: vision, gpus: {A100: 2}}
    - accelfleet.core.project_quota:
        {cluster: mine, tenant: vision, project: training, gpus: {A100: 2}, members: [alice, "group:vision"]}
    - accelfleet.core.lease_pool: {type: account, names: [first, second]}
"""
QUESTIONS = {"capacity_info": {"cluster": "mine"}, "lease_info": {}, "fleet_secret_info": {}, "audit_info": {}}


def run_playbook(lab, *arguments, env=None):
    done = lab.controller(["ansible-playbook", *arguments], env=ENVIRONMENT | (env or {}), cwd=lab.directory)
    print((done.stdout + done.stderr)[-30_000:])
    assert done.returncode == 0


def in_project(lab, *words, **options):
    return lab.kubectl("gw", "--namespace=training", *words, **options)


def start_training(lab):
    labels = {"app": "train"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": GPU_POD}}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "train"}, "spec": spec}
    in_project(lab, "create", "--filename=-", input=json.dumps(deployment))


def is_training(lab):
    return "nvidia" in in_project(lab, "exec", "deployment/train", "--", "ls", "/dev", check=False).stdout


def refusal_of_a_plain_pod(lab, *flags):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "next"}, "spec": GPU_POD}
    return in_project(lab, "create", *flags, "--filename=-", input=json.dumps(pod), check=False).stderr


def containers(lab):
    """The users' running containers, as each host's runtime has them. A pod's status could be stale."""
    pods = [
        pod for namespace in ("training", "kube-public") for pod in get(lab, "gw", "pods", "-n", namespace)["items"]
    ]
    ids = {pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2] for pod in pods}
    tasks = [line.split() for host in HOSTS for line in lab.on(host, "k3s ctr tasks ls").stdout.splitlines()]
    return {name: process for name, process, state in tasks if name in ids and state == "RUNNING"}


def missing(old, new, place=""):
    """Where `new` no longer says what `old` did. It may have more fields, and a list more items at its end."""
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in missing(old[key], new.get(key, "nothing"), f"{place}/{key}")]
    return [] if old == new else [f"{place}: {old!r} became {new!r}"]


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """The lab, and what a connected machine gathers a bundle from."""
    with Lab([SITE]) as lab, Registry(tmp_path_factory.mktemp("registry"), None) as registry:
        registry.serve(network.enter("controller"))
        images = {PLUGIN: (busybox.layer_of(image.location()), {"Env": ["PATH=/bin"]}), **cuda_images.images()}
        for name, (layer, config) in images.items():
            registry.push(*name.partition("/")[2].split(":"), layer, config, ["amd64"])
        origins.send_skopeo_to(registry, controller.HOME)
        (controller.PROGRAMS / "skopeo").unlink(missing_ok=True)
        (controller.PROGRAMS / "skopeo").symlink_to(origins.skopeo())
        packages = origins.publish_packages(mirror.PUBLIC / "both", f"{mirror.APT_URL}/both")
        yield lab, packages | {"bundle_dest": str(lab.directory / "bundle")}


@pytest.fixture(scope="module")
def site(origin, tmp_path_factory):
    lab, gathering = origin
    old = collection_variables(unpacked(tmp_path_factory.mktemp("released"), LAST_RELEASE))

    def old_play(name, **variables):
        run_playbook(lab, f"accelfleet.core.{name}", "-i", lab.inventory(SITE), "-e", json.dumps(variables), env=old)

    def old_module(name, /, **options):
        asked = json.dumps({"ANSIBLE_MODULE_ARGS": options})
        done = lab.controller([sys.executable, "-m", f"{MODULES}.{name}"], env=old, cwd="/", input=asked, check=True)
        return {key: value for key, value in json.loads(done.stdout).items() if key != "invocation"}

    set_variables(lab, "all", **VARIABLES)
    old_play("bundle", **gathering)
    set_variables(lab, "all", **VARIABLES, k3s_bundle=gathering["bundle_dest"])
    old_play("onboard", k3s_start_timeout=90, gpu_operator_timeout=120)

    web = WebPods(lab, "gw").start()
    lab.kubectl("gw", "label", "--overwrite", "node/gpu", *CARD_LABELS)
    (lab.directory / "grants.yml").write_text(GRANTS)
    run_playbook(lab, "grants.yml", env=old)
    old_module("lease", type="account", owner="nightly", ttl="2h")
    start_training(lab)
    in_project(lab, "rollout", "status", "--timeout=90s", "deployment/train")
    web.assert_all_talk(*HOSTS)
    write(lab, "gw", "before")
    old_play("backup")

    (archive,) = controller.HOME.glob(".local/share/accelfleet/backups/mine/*.tar.gz")
    answers = {name: old_module(name, **options) for name, options in QUESTIONS.items()}
    running = containers(lab)
    assert len(running) == 3
    return SimpleNamespace(
        lab=lab, web=web, archive=archive, answers=answers, running=running, gathering=gathering, asked=requests(lab)
    )


def requests(lab):
    return lab.mirror.requests(), lab.mirror.pulls()


def test_the_store_says_all_that_it_said(site):
    assert module(site.lab, "fleet_store")["store"]["records"]["ledger"] == 1
    answers = {name: module(site.lab, name, **options) for name, options in QUESTIONS.items()}
    assert missing(site.answers, answers) == []


def test_before_onboard_the_cluster_is_discovered_and_a_grant_says_what_to_run(site):
    assert "mine: Connected" in play(site.lab, "discover", inventories=["localhost,"]).output
    refused = module(site.lab, "project_quota", **PROJECT, members=["alice", "bob"])
    assert refused.get("failed") and "onboard" in refused["msg"]


def test_a_backup_is_sealed_and_names_the_plain_one(site):
    run = play(site.lab, "backup")
    assert site.archive.name in run.output and site.archive.exists()
    assert len(list(site.archive.parents[1].glob("*/*.age"))) == 2


def test_onboard_verifies_the_site_and_closes_its_gateway_while_pods_run_on(site):
    lab, before = site.lab, starts(site.lab, HOSTS)
    onboard(lab, "--check", "--diff", **AS_BY_DEFAULT)

    run = onboard(lab, **AS_BY_DEFAULT)

    assert "Verified by running pods: gw, gpu" in run.summary and "NOT TRIED" not in run.summary
    assert "6443" in lab.on("gw", "nft list table inet accelfleet").stdout
    assert containers(lab) == site.running
    assert is_training(lab)
    site.web.assert_all_talk(*HOSTS)
    assert starts(lab, HOSTS) == before


def test_the_next_onboard_changes_nothing(site):
    assert onboard(site.lab, **AS_BY_DEFAULT).changed == set()


def test_the_same_grants_enforce_the_project_and_leave_its_pod(site):
    lab = site.lab
    told = module(lab, "project_quota", **PROJECT, _ansible_check_mode=True)
    assert [(pod["refused"], pod["breaks_grant"]) for pod in told["pods"]] == [(True, False)]

    run_playbook(lab, "grants.yml")

    eventually(lambda: "accelfleet.io/pool" in refusal_of_a_plain_pod(lab, "--dry-run=server"))
    live = module(lab, "capacity_info", cluster="mine", live=True)["live"]
    assert (live["projects"][0]["enforced"], live["drift"], live["violations"]) == (True, [], [])
    assert containers(lab) == site.running


def test_steering_restarts_the_server_alone_and_a_plain_pod_gets_its_gpu_again(site):
    lab, before = site.lab, starts(site.lab, HOSTS)
    set_variables(lab, "gw", k3s_steer_pods=True)

    onboard(lab, onboard_register=True)

    assert [host for host, start in starts(lab, HOSTS).items() if start != before[host]] == ["gw"]
    assert containers(lab) == site.running
    eventually(lambda: not refusal_of_a_plain_pod(lab), 30)
    in_project(lab, "wait", "--for=condition=Ready", "pod/next")


def test_the_secret_opens_and_the_lease_is_still_its_owners(site, tmp_path):
    paths = module(site.lab, "fleet_secret_files", name="hub-login", dest=str(tmp_path / "secret"))["paths"]
    assert Path(paths["token"]).read_text() == "of-no-hub"
    (held,) = site.answers["lease_info"]["leases"]
    assert module(site.lab, "lease", type="account", owner="nightly", state="released")["released"] == [held["name"]]


def test_the_old_backup_is_restored(site):
    write(site.lab, "gw", "since")

    run = restore(site.lab, restore_from=str(site.archive), restore_verify=True)

    assert "Verified by running pods: gw, gpu" in run.output
    assert written(site.lab, "gw") == {"before"}
    # The kubelet refuses the first pod, as it comes before the device plugin. Its Deployment makes another.
    eventually(lambda: is_training(site.lab), 40)


def test_the_old_bundle_sets_a_bare_device_up_and_the_grants_come_back(site):
    lab = site.lab
    lab.reimage("gpu", keep_host_key=True)

    run = onboard(lab, **AS_BY_DEFAULT)

    assert "gpu: ready, 2 x nvidia.com/gpu" in run.summary and requests(lab) == site.asked
    assert module(lab, "project_sync")["failures"] == {}
    live = module(lab, "capacity_info", cluster="mine", live=True)["live"]
    assert (live["projects"][0]["enforced"], live["drift"]) == (True, [])
    assert ailments.status(lab)[1]["mine"]["nodes_ready"] == 2


def test_gathering_again_adds_the_cuda_image_to_the_old_bundle(site):
    manifest = Path(site.gathering["bundle_dest"]) / "manifest.json"
    before = json.loads(manifest.read_text())["files"]

    run = play(site.lab, "bundle", **site.gathering)

    assert f"image {cuda_images.PYTHON_IMAGE} for amd64" in run.output
    assert before.keys() < json.loads(manifest.read_text())["files"].keys()
