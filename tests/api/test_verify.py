"""verify on a real API server: what it starts, whom it spares, what it notes, and that nothing of it stays."""

import json
import subprocess
import sys

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll
from ansible_collections.accelfleet.core.plugins.module_utils._kube import verified
from ansible_collections.accelfleet.core.plugins.module_utils._kube.kubeconfig.client import client_for
from ansible_collections.accelfleet.core.plugins.module_utils._roles.verify import run
from ansible_collections.accelfleet.core.plugins.module_utils._roles.verify.model import Settings
from ansible_collections.accelfleet.core.plugins.modules.internal import node_metadata, restore_nodes

from tests.lab.pod_network import PodNetwork
from tests.lab.probe_kubelets import POLICIES, SYSTEM, ProbeKubelets

JOBS = "/apis/batch/v1/namespaces/kube-system/jobs"
GPU, SAMPLE, SMALL = "nvidia.com/gpu", "nvcr.io/nvidia/gpu-operator:v26.7.0", "python:slim"
NODES = ["gw", "a", "b"]


@pytest.fixture
def kubelets(plane):
    poll(lambda: plane.admin.exists(f"{SYSTEM}/serviceaccounts/default"), bool, 20, 0.1)
    with PodNetwork(plane) as network, ProbeKubelets(network) as kubelets:

        def add(name, labels=None, ready="True", **resources):
            address = f"192.0.2.{len(list(plane.admin.items('/api/v1/nodes'))) + 1}"
            labels = {"node-role.kubernetes.io/control-plane": "true"} if name == "gw" else labels
            status = {
                "addresses": [{"type": "InternalIP", "address": address}],
                "conditions": [{"type": "Ready", "status": ready}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
                "nodeInfo": {"kubeletVersion": "v1.34.3+k3s1"},
                **dict.fromkeys(("allocatable", "capacity"), resources),
            }
            plane.add_nodes({"metadata": {"name": name, "labels": labels}, "status": status})
            kubelets.serve(name, address)

        kubelets.add, kubelets.network = add, network
        for name in NODES:
            add(name)
        yield kubelets


def verify(plane, names=NODES, only_due=False, check_mode=False, **settings):
    settings = Settings(**{"cuda_image": SMALL, "timeout": 20, "patience": 0, **settings})
    return run.verify(client_for(plane.kubeconfig), names, settings, only_due=only_due, check_mode=check_mode)


def not_passed(found):
    checks = ((node, each) for node, checks in found.checks.items() for each in checks)
    return {
        (node, each["name"]): (each["passed"], each["cause"])
        for node, each in checks
        if not each["passed"] and each["cause"] != "depends"
    }


def left(plane):
    paths = (f"{SYSTEM}/pods", f"{SYSTEM}/services", POLICIES, JOBS)
    return [each for path in paths for each in plane.admin.items(path, labelSelector="accelfleet.io/verify")]


def add_pod(plane, name, node, image="any", labels=None, **container):
    spec = {"nodeName": node, "containers": [{"name": name, "image": image, **container}]}
    plane.admin.create("/api/v1/namespaces/default/pods", {"metadata": {"name": name, "labels": labels}, "spec": spec})


def node(plane, name):
    return plane.admin.get(f"/api/v1/nodes/{name}")


def test_a_sound_cluster_passes_in_few_execs_and_keeps_only_the_outcome(plane, kubelets):
    found = verify(plane)

    assert ({*found.checks}, not_passed(found), found.warnings) == ({*NODES}, {}, [])
    assert (len(kubelets.started), len(kubelets.execs)) == (3 * len(NODES), 3 * len(NODES))
    assert left(plane) == []
    assert verified.last_outcome(node(plane, "a")).failed == []

    kubelets.started.clear()
    assert (verify(plane, only_due=True).checks, kubelets.started) == ({}, [])

    def unverified(*changed):
        options = {"nodes": {name: {"labels": {}} for name in NODES}, "owner": "k3s", "own_cni": False}
        return node_metadata.act(usual | options | {"changed_nodes": changed}, False).values["unverified"]

    usual = {"kubeconfig": str(plane.kubeconfig), "timeout": 0}
    assert [unverified(), unverified("a"), unverified()] == [[], ["a"], ["a"]]
    restore_nodes.act(usual | {"step": "readmit", "nodes": ["b"], "forget": []}, False)
    assert unverified() == ["a", "b"]


def test_only_a_node_that_failed_was_changed_or_was_never_tried_is_due(plane, kubelets):
    for name in ("c", "d", "e"):
        kubelets.add(name, **{GPU: "1"} if name == "e" else {})
    add_pod(plane, "training", "e", resources={"limits": {GPU: 1}})
    kubelets.cut_off, kubelets.ignoring = {"a"}, {"gw"}
    names = [*NODES, "c", "d", "e"]

    assert not_passed(verify(plane, names)) == {
        ("a", "pod_to_pod"): (False, "no_route"),
        ("gw", "network_policy"): (False, "policy_unenforced"),
        ("e", "cuda"): (None, "busy"),
    }
    assert node(plane, "gw")["metadata"]["labels"][verified.POLICY_LABEL] == "unenforced"
    assert plane.admin.exists("/api/v1/namespaces/default/pods/training")

    kubelets.add("new")
    verified.forget(plane.admin, ["b"])
    plane.admin.merge_patch("/api/v1/nodes/c/status", {"status": {"nodeInfo": {"kubeletVersion": "v1.34.4+k3s1"}}})
    kubelets.started.clear()
    due = verify(plane, [*names, "new"], only_due=True, check_mode=True)
    assert ({*due.checks}, kubelets.started) == ({"a", "b", "c", "new"}, [])

    kubelets.ignoring.clear()
    verify(plane, ["gw"])
    assert verified.POLICY_LABEL not in node(plane, "gw")["metadata"]["labels"]


def test_one_node_is_tried_with_two_peers_and_not_blamed_for_theirs(plane, kubelets):
    kubelets.add("c")
    kubelets.cut_off = {"c"}

    found = verify(plane, ["a"])

    assert ({*found.checks}, not_passed(found)) == ({"a"}, {})
    assert {pod["spec"]["nodeName"] for pod in kubelets.started} == {"a", "gw", "c"}
    assert "Pods on c, which was only a peer" in found.warnings[0]
    assert verified.last_outcome(node(plane, "c")) is None


def test_nodes_that_are_down_unknown_or_out_of_the_servers_reach_are_named(plane, kubelets):
    kubelets.add("off", ready="Unknown")
    kubelets.network.stop_listening("192.0.2.3", 10250)

    assert not_passed(verify(plane, [*NODES, "off", "stranger"])) == {
        ("off", "pods"): (False, "not_ready"),
        ("stranger", "pods"): (False, "not_ready"),
        ("b", "logs"): (False, "kubelet_unreachable"),
        ("b", "exec"): (False, "kubelet_unreachable"),
    }


def test_each_gpu_node_runs_the_program_that_serves_it(plane, kubelets):
    volta = {"nvidia.com/gpu.compute.major": "7", "nvidia.com/gpu.compute.minor": "0", "nvidia.com/gpu.count": "1"}
    kubelets.add("volta", volta, **{GPU: "1"})
    kubelets.add("sliced", **{GPU: "0", "nvidia.com/mig-1g.10gb": "7"})
    kubelets.add("carving", {"nvidia.com/mig.config.state": "pending"}, **{GPU: "1"})
    for name in ("unlabelled", "broken", "jetson"):
        kubelets.add(name, **{GPU: "1"})
    for name in ("volta", "sliced", "unlabelled", "broken"):
        add_pod(plane, f"validator-{name}", name, SAMPLE, {"app": "nvidia-operator-validator"})
    add_pod(plane, "nvidia-device-plugin", "broken", env=[{"name": "DEVICE_LIST_STRATEGY", "value": "volume-mounts"}])
    kubelets.ends = {
        ("unlabelled", "vectorAdd"): (1, "Failed to launch (error code no kernel image is available)!\n"),
        ("broken", "vectorAdd"): (1, "Failed to allocate device vector A (error code unknown error)!\n"),
        ("broken", "ls"): (0, "null\nnvidia0\nnvidiactl\n"),
    }

    found = verify(plane, ["volta", "sliced", "carving", "unlabelled", "broken", "jetson"])

    assert not_passed(found) == {
        ("broken", "cuda"): (False, "cuda_error"),
        ("broken", "gpu_isolation"): (False, "gpu_leak"),
        ("carving", "cuda"): (None, "mig_change"),
        ("carving", "gpu_isolation"): (None, "mig_change"),
    }
    containers = [(pod["spec"]["nodeName"], pod["spec"]["containers"][0]) for pod in kubelets.started]
    assert sorted((name, it["image"], *it["resources"]["limits"]) for name, it in containers if it["resources"]) == [
        ("broken", SAMPLE, GPU),
        ("jetson", SMALL, GPU),
        ("sliced", SAMPLE, "nvidia.com/mig-1g.10gb"),
        ("unlabelled", SAMPLE, GPU),
        ("unlabelled", SMALL, GPU),
        ("volta", SMALL, GPU),
    ]
    assert [name for name, it in containers if it["command"][0] == "ls" and "env" in it] == ["broken"]


def test_a_missing_image_is_null_and_a_gpu_that_never_shows_is_a_failure(plane, kubelets):
    kubelets.add("jetson", **{GPU: "1"})
    kubelets.add("bare", {"accelfleet.io/gpu": "discrete"})
    kubelets.unpullable = {SMALL, "no-busybox"}

    assert not_passed(verify(plane, ["jetson", "bare"], image="no-busybox", timeout=2)) == {
        **{("jetson", check): (None, "no_image") for check in ("pods", "cuda", "gpu_isolation")},
        ("bare", "pods"): (None, "no_image"),
        ("bare", "cuda"): (False, "no_gpu_advertised"),
    }
    assert [verified.is_due(node(plane, name)) for name in ("jetson", "bare")] == [False, True]


def test_a_namespace_that_is_missing_or_refuses_the_pods_says_so(plane, kubelets):
    with pytest.raises(InvalidInput, match=r"no namespace 'strict'\. Correct verify_namespace"):
        verify(plane, namespace="strict")
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    plane.admin.create("/api/v1/namespaces", {"metadata": {"name": "strict", "labels": labels}})

    assert not_passed(verify(plane, ["a"], namespace="strict")) == {("a", "pods"): (None, "refused")}


KILLED = """
import sys, time
from pathlib import Path
from ansible_collections.accelfleet.core.plugins.module_utils._kube.kubeconfig.client import client_for
from ansible_collections.accelfleet.core.plugins.module_utils._roles.verify import workspace

with workspace.opened(client_for(Path(sys.argv[1])), "kube-system", lease=3) as space:
    space.create("Pod", "server", workspace.pod_spec("a", "busybox", ["sh"]))
    space.create("Service", "service", {"ports": [{"port": 80}]})
    space.create("NetworkPolicy", "policy", {"podSelector": {}})
    time.sleep(4)
    print("outlived its first lease", flush=True)
    time.sleep(60)
"""


def test_the_cluster_removes_what_a_killed_run_left(plane, kubelets):
    script = f"import sys; sys.path[:] = {json.dumps(sys.path)}\n{KILLED}"
    with subprocess.Popen([sys.executable, "-c", script, plane.kubeconfig], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        there = left(plane)
        process.kill()

    assert len(there) == 4
    assert poll(lambda: left(plane), lambda found: not found, 60, 0.2) == []


def test_a_host_without_a_node_is_told_which_name_was_looked_for(plane):
    first = verify(plane, ["stranger"]).checks["stranger"][0]
    assert (first["cause"], first["problem"]) == ("not_ready", "the cluster has no Node called stranger")
