"""The CUDA test against a stand-in for the driver's library, the causes of its failures, and what users are told."""

import subprocess
import sys

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._kube import verified
from ansible_collections.accelfleet.core.plugins.module_utils._roles.verify import cuda, model, summary
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.paths import SOURCE

JETSON = {"metadata": {"name": "orin"}, "status": {"allocatable": {"nvidia.com/gpu": "1"}}}


@pytest.mark.parametrize(
    ("error", "message", "cause"),
    [
        (0, "no error", None),
        (None, "", "no_driver_library"),
        (100, "no CUDA-capable device is detected", "no_gpu_in_pod"),
        (802, "system not yet initialized", "fabric_manager"),
        (803, "system has unsupported display driver / cuda driver combination", "driver_mismatch"),
        (999, "unknown error", "cuda_error"),
    ],
)
def test_the_small_images_program_tells_what_the_driver_says(tmp_path, error, message, cause):
    (program,) = cuda.plan(JETSON, [], "python").programs
    if error is not None:
        (tmp_path / "cuda").write_text(f"CUDA_ERROR={error}\nCUDA_MESSAGE='{message}'\n")
    command = [sys.executable, "-IS", SOURCE / "guest/libcuda.py", *program.command[1:]]
    ended = subprocess.run(command, env={"LAB_CUDA": tmp_path / "cuda"}, capture_output=True, text=True)

    check = cuda.judge_run(ended.returncode, ended.stdout + ended.stderr, is_shared=False)

    assert (check["passed"], check["cause"]) == (cause is None, cause)
    assert not cause or message in check["problem"]


@pytest.mark.parametrize(
    ("code", "log", "is_shared", "passed"),
    [
        (0, "", False, False),
        (None, "", False, False),
        (1, "Test PASSED\n", False, False),
        (1, "cuMemAlloc_v2: out of memory (2)", False, False),
        (1, "cuMemAlloc_v2: out of memory (2)", True, None),
    ],
)
def test_cuda_passes_only_if_it_says_so_and_a_full_shared_card_is_no_failure(code, log, is_shared, passed):
    assert cuda.judge_run(code, log, is_shared)["passed"] is passed


def test_a_jetsons_device_files_count_and_control_files_do_not():
    assert [cuda.judge_isolation(it)["passed"] for it in ("null nvhost-gpu", "null nvidiactl")] == [False, True]


JSON = st.recursive(st.none() | st.integers() | st.text(), lambda it: st.lists(it, max_size=2), max_leaves=3)


@given(st.text() | JSON.map(str) | st.none())
def test_a_note_that_cannot_be_read_means_never_tried(text):
    assert verified.is_due({"metadata": {"annotations": {verified.ANNOTATION: text}}})


@pytest.mark.parametrize("wrong", [{"namespace": "a/b"}, {"outside_name": "-debug x"}, {"timeout": 0}], ids=str)
def test_a_wrong_variable_is_named(wrong):
    options = dict.fromkeys(("namespace", "image", "cuda_image", "outside_name")) | {"timeout": 1, "patience": 0}
    with pytest.raises(InvalidInput, match=f"verify_{next(iter(wrong))}"):
        model.Settings.of(options | wrong)


def test_the_summary_tells_warnings_and_nulls_from_passes_and_failures():
    policy = model.failed("network_policy", "policy_unenforced", "it has no effect", "Use another kernel.")
    busy = model.untried("cuda", "busy", "all its GPUs are in use")
    checks = {
        "n1": [model.passed("dns"), policy],
        "n2": [model.passed("dns"), busy, model.after("gpu_isolation", "cuda")],
        "n3": [model.failed("dns", "dns_down", "no DNS pod is ready", "Start one.")],
    }
    found = summary.outcomes("site", {"A": "n1", "B": "n2", "C": "n3", "D": "not-due"}, checks, {})
    failures = {host: {"msg": str(findings[0])} for host, findings in found["findings"].items() if findings}
    hosts = [{"name": host, "notes": notes, "failure": failures.get(host)} for host, notes in found["notes"].items()]
    clusters = [{"name": "site", "hosts": hosts}]

    assert {host: it["passed"] for host, it in summary.results_of(clusters).items()} == {
        "A": True,
        "B": None,
        "C": False,
    }
    assert summary.summarise(clusters) == [
        "Cluster site: 1 of 3 nodes in this run verified",
        "  Verified by running pods: A",
        "  Passed all that could be tried: B",
        "  A: WARNING, network_policy: it has no effect. Use another kernel.",
        "  B: NOT TRIED, cuda: all its GPUs are in use.",
        "  C: FAILED",
        "    verify, dns: no DNS pod is ready. Start one.",
    ]


def test_checks_that_failed_in_the_same_words_are_told_once():
    checks = [model.failed(name, "kubelet", "it is down", "Start it.") for name in ("pods", "cuda")]
    checks.append(model.failed("dns", "dns_down", "no DNS pod is ready", "Start one."))
    assert [*map(str, summary.outcomes("site", {"A": "a"}, {"a": checks}, {})["findings"]["A"])] == [
        "verify, pods, cuda: it is down. Start it.",
        "verify, dns: no DNS pod is ready. Start one.",
    ]
