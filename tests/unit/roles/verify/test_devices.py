"""What verify takes from a host's own files: its Node's name, its cards, and whether it forwards."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._node.facts import k3s
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import layout
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site import survey
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.state import Cluster, Reading, RunState
from ansible_collections.accelfleet.core.plugins.module_utils._roles.verify import model, summary
from ansible_collections.accelfleet.core.plugins.module_utils._roles.views import VIEWS

from tests.lab.k3s import pki
from tests.unit.node.trees import A100, ORIN, facts_of, pci

UNIT, CERTIFICATE = "etc/systemd/system/k3s-agent.service", "var/lib/rancher/k3s/agent/client-kubelet.crt"
THEIRS = {UNIT: "[Service]\nExecStart=/usr/local/bin/k3s agent --node-name bobs-box\n"}
OURS = {UNIT: layout.render_unit("agent"), layout.CONFIG[1:]: layout.render_config({"node-name": "ours"})}


def view(tmp_path, name, *trees, active=True):
    root, state = tmp_path / "device", RunState(str(tmp_path))
    facts = facts_of(root, *trees)
    facts["k3s"] = k3s.describe(root, lambda *argv: "active" if active and "is-active" in argv else "")
    state.clusters["c"] = cluster = Cluster("c", ["gw"], ["192.0.2.1"], ["gw", "Box"], (), ["Box"])
    state.places["Box"] = survey.place("Box", cluster, {}.get, 22)
    state.readings["Box"] = Reading(facts, {}, 0, 0)
    return VIEWS[name](state, "Box")


@pytest.mark.parametrize(("tree", "name"), [(THEIRS, "bobs-box"), (OURS, "ours"), ({}, "box")], ids=["a", "b", "c"])
def test_a_node_that_is_not_adopted_has_the_name_in_its_certificate(tmp_path, tree, name):
    certificate, _ = pki.Authority(tmp_path, "ca").issue_files("kubelet", "system:node:bobs-box", "system:nodes")
    assert view(tmp_path, "node_names", tree, {CERTIFICATE: certificate.read_text()}) == {"Box": name}


@pytest.mark.parametrize("body", ["", "A", "AAAA", "\u00e9"], ids=["empty", "cut", "nameless", "not-ascii"])
def test_a_certificate_that_cannot_be_read_leaves_the_inventorys_name(tmp_path, body):
    text = f"-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n"
    assert view(tmp_path, "node_names", THEIRS, {CERTIFICATE: text}) == {"Box": "box"}


def result(devices, *names):
    found = summary.outcomes("c", {"Box": "box"}, {"box": [*map(model.passed, names)]}, devices)
    assert found["findings"] == {"Box": []}
    own = found["notes"]["Box"]["verified"]
    return own["passed"], [(it["cause"], it["warning"]) for it in own["checks"] if not it["passed"]]


@pytest.mark.parametrize("tree", [A100, ORIN], ids=["card", "jetson"])
def test_a_gpu_that_the_node_does_not_offer_is_null(tmp_path, tree):
    devices = view(tmp_path, "verify_devices", tree)
    assert (result(devices, "pods"), result(devices, "pods", "cuda")) == ((None, [("not_offered", False)]), (True, []))


def test_another_makers_gpu_is_not_expected_to_run_cuda(tmp_path):
    assert result(view(tmp_path, "verify_devices", pci("03:00.0", "1002", "740f", "038000")), "pods") == (True, [])


@pytest.mark.parametrize(("value", "active", "warns"), [("0", True, True), ("1", True, False), ("0", False, False)])
def test_forwarding_that_was_off_under_a_running_k3s_is_a_warning(tmp_path, value, active, warns):
    devices = view(tmp_path, "verify_devices", OURS, {"proc/sys/net/ipv4/ip_forward": f"{value}\n"}, active=active)
    assert result(devices, "pods") == (True, [("forwarding_off", True)] * warns)
