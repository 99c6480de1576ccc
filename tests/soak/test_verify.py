"""A site that is broken in many ways, each of which `verify` must name. Faults that cannot mix share a run."""

import json
import signal
import subprocess

import pytest

from tests.integration import breaks
from tests.integration.breaks import STATS, broken, left, not_passed, results, verify
from tests.integration.runs import ENVIRONMENT, command, get, onboard
from tests.lab import by_hand, kernels
from tests.lab.by_hand import eventually
from tests.lab.lab import BUSYBOX_IMAGE, TORONTO, Lab

pytestmark = pytest.mark.lab

GATEWAY, JETSON, A100 = HOSTS = ["toronto-gw", "toronto-orin-1", "toronto-a100-1"]


@pytest.fixture(scope="module")
def lab():
    with Lab([TORONTO]) as lab:
        run = onboard(lab, onboard_verify=True, env=STATS)
        assert {host: result["passed"] for host, result in results(run).items()} == dict.fromkeys(HOSTS, True)
        yield lab


@pytest.mark.parametrize(
    ("faults", "more"),
    [
        ({JETSON: breaks.VXLAN_BLOCKED, A100: breaks.CUDA_BROKEN}, []),
        ({JETSON: breaks.SMALL_MTU, A100: breaks.GPUS_LEAK}, []),
        ({GATEWAY: breaks.DNS_DOWN, JETSON: breaks.CUDA_BROKEN}, [(host, "dns", "dns_down") for host in HOSTS]),
        ({A100: breaks.WRONG_ADDRESS}, []),
        ({JETSON: breaks.KUBELET_BLOCKED, A100: breaks.DRIVER_UPDATED}, [(JETSON, "logs", "kubelet_unreachable")]),
        # Policies act in iptables too.
        (
            {JETSON: breaks.NO_BRIDGE_FILTER, A100: breaks.API_BLOCKED},
            [(JETSON, "network_policy", "policy_unenforced")],
        ),
        ({JETSON: breaks.NO_SERVICES, A100: breaks.NO_DEFAULT_ROUTE}, []),
        ({JETSON: breaks.NO_FORWARDING}, []),
    ],
    ids=lambda value: "+".join(each.cause for each in value.values()) if isinstance(value, dict) else "",
)
def test_each_fault_is_named_on_its_node_and_on_no_other(lab, faults, more):
    with broken(lab, GATEWAY, faults):
        run = verify(lab, succeeds=False, verify_patience=3)

    expected = {*((host, each.check, each.cause) for host, each in faults.items()), *more}
    assert not_passed(run) == expected
    assert run.failed == {host for host, check, _ in expected if check not in ("network_policy", "host_to_service")}
    assert left(lab, GATEWAY) == []


def test_onboard_tries_again_only_the_node_that_failed(lab):
    verify(lab)
    with broken(lab, GATEWAY, {A100: breaks.CUDA_BROKEN}):
        verify(lab, f"--limit={A100}", succeeds=False)
        run = onboard(lab, onboard_verify=True, env=STATS, succeeds=False)

    assert (run.changed, run.failed, [*results(run)]) == (set(), {A100}, [A100])
    assert "CUDA fails in a pod with one GPU" in run.reason(A100)


def test_a_policy_without_effect_is_a_warning_and_busy_cards_are_null(lab):
    kernels.install(lab, JETSON, without=["ip_set"])
    lab.power_off(JETSON)
    lab.power_on(JETSON)
    by_hand.await_parts(lab, JETSON)
    main = {"name": "main", "image": BUSYBOX_IMAGE, "resources": {"limits": {"nvidia.com/gpu": 2}}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "training"}, "spec": {"containers": [main]}}
    lab.kubectl(GATEWAY, "create", "--filename=-", input=json.dumps(pod))
    lab.kubectl(GATEWAY, "wait", "--for=condition=Ready", "pod/training")

    run = verify(lab)

    assert not_passed(run) == {(JETSON, "network_policy", "policy_unenforced")}
    assert not_passed(run, None) == {(A100, "cuda", "busy")}
    assert get(lab, GATEWAY, "node", JETSON)["metadata"]["labels"]["accelfleet.io/network-policy"] == "unenforced"
    assert get(lab, GATEWAY, "pod", "training")["status"]["phase"] == "Running"
    assert "Running pods" not in onboard(lab, onboard_verify=True).output


def test_a_killed_run_leaves_nothing(lab):
    options = {"env": ENVIRONMENT, "cwd": lab.directory, "stdout": subprocess.DEVNULL}
    with lab.controller_popen(command(lab, playbook="verify"), **options) as process:
        eventually(lambda: len(left(lab, GATEWAY)) > 1, timeout=90)
        process.send_signal(signal.SIGKILL)

    assert left(lab, GATEWAY)
    eventually(lambda: not left(lab, GATEWAY), timeout=150)
