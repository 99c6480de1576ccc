"""Which line names the cause, among what a real start and its shutdown log."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import journal, layout, snapshot
from hypothesis import given
from hypothesis import strategies as st

NOISE = [
    'level=info msg="Failed to test etcd connection: dial tcp 127.0.0.1:2379: connect: connection refused"',
    'level=info msg="Shutdown request received"',
    "I1201 10:00:00.1 1 server.go:1] Failed to connect: i/o timeout",
]
ERRORS = ['E1201 10:00:00.2 1 run.go:72] "command failed" err="context canceled"', "k3s.service: Deactivated."]


def shutdown(cause):
    return f'time="2026-12-01T10:00:00Z" level=error msg="Shutdown request received: \\"{cause}\\""'


ENDINGS = {
    shutdown("kube-proxy exited: iptables is not available"): "Check kube-proxy-arg",
    shutdown("kubelet exited: failed to parse kubelet flag: unknown flag: --x"): "Correct that setting",
    shutdown("scheduler exited: leaderelection lost"): "etcd answers too slowly",
    shutdown("etcd cluster join failed: duplicate node name found"): "etcd still counts",
    shutdown("containerd exited: exit status 1"): "Mend that",
    'level=fatal msg="failed to get CA certs: connection refused"': "Check the route",
}
lines = st.lists(st.sampled_from(NOISE + ERRORS))


@given(st.lists(st.sampled_from([*NOISE, *ERRORS, *ENDINGS])), st.sampled_from(list(ENDINGS)), lines)
def test_the_last_ending_is_the_cause_and_gives_the_remedy(before, ending, after):
    said = journal.explain("k3s", [*before, ending, *after])
    assert said.startswith(f"The journal says: {ending}\n{ENDINGS[ending]}")


def test_what_every_start_says_names_no_cause():
    assert journal.explain("k3s", NOISE).startswith("The journal names no error.")


@pytest.mark.parametrize("status", [0, 1])
def test_a_reset_is_judged_by_its_words_and_not_its_status(monkeypatch, tmp_path, status):
    def reset(cause):
        (tmp_path / "log").write_text("\n".join([shutdown(cause), *ERRORS * 3]))
        (tmp_path / "k3s").write_text(f"#!/bin/sh\ncat {tmp_path}/log\nexit {status}\n")
        (tmp_path / "k3s").chmod(0o755)
        snapshot.run_k3s(["server", "--cluster-reset"], 60, success="membership has been reset")

    monkeypatch.setattr(layout, "BINARY", str(tmp_path / "k3s"))
    reset("Managed etcd cluster membership has been reset, restart without --cluster-reset flag now.")
    with pytest.raises(Refused, match=r"`k3s server --cluster-reset` failed: .*no space left"):
        reset("failed to save bootstrap data: no space left on device")
