"""The rules of the hold, and of what a node would take with it."""

import json
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import NodeBusy
from ansible_collections.accelfleet.core.plugins.module_utils._kube import holds
from ansible_collections.accelfleet.core.plugins.module_utils._kube.eviction import PodOnNode, pod_on_node
from ansible_collections.accelfleet.core.plugins.module_utils._kube.losses import (
    Drain,
    local_volumes,
    losses,
    pod_losses,
)
from hypothesis import given
from hypothesis import strategies as st

# As 0.4.0 writes them.
UPGRADING = {"accelfleet.io/upgrade": '{"before":"v1.34.3+k3s1","was_cordoned":false,"accelerators":{}}'}
CARVING = {"accelfleet.io/mig-change": '{"plan":"plan-1","product":"A100","count":2,"was_cordoned":true}'}
FAILED = {"accelfleet.io/mig-change": '{"plan":"plan-1","product":"A100","count":2,"phase":"applying"}'}
HOLDERS = st.sampled_from([holds.UPGRADE, holds.MIG, holds.REMOVAL, holds.AUTOSCALE, holds.CLOUD_NODE])
SAFE, PIN = "cluster-autoscaler.kubernetes.io/safe-to-evict", "karpenter.sh/do-not-disrupt"
HOSTNAME, ZONE, GPU = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "nvidia.com/gpu"
BACK, GONE = Drain(), Drain(for_good=True)
UNASKED = Drain(for_good=True, automatic=True, is_accelerator=GPU.__eq__)


def node(cordoned=False, annotations=()):
    return {
        "metadata": {"name": "a", "annotations": dict(annotations)},
        "spec": {"unschedulable": True} if cordoned else {},
    }


def patched(found, patch):
    both = {**found, **patch}
    return {
        key: patched(found.get(key, {}), value) if isinstance(patch.get(key), dict) else value
        for key, value in both.items()
        if value is not None
    }


@given(st.booleans(), st.lists(st.tuples(st.booleans(), HOLDERS), max_size=12))
def test_one_holds_a_node_at_a_time_and_leaves_it_as_it_was_found(cordoned, steps):
    found, having = node(cordoned), None
    for takes, holder in steps:
        if takes and having not in (None, holder):
            with pytest.raises(NodeBusy, match=f"held by {having}"):
                holds.taking(found, holder, "why")
        elif takes:
            found, having = patched(found, holds.taking(found, holder, "why")), holder
            assert (found["spec"], holds.taking(found, holder, "again")) == ({"unschedulable": True}, {})
        else:
            found = patched(found, holds.releasing(found, holder))
            having = None if having == holder else having
        assert holds.hold_of(found).holder == having if having else found == node(cordoned)


@pytest.mark.parametrize("is_taken_up", [False, True])
def test_the_marks_of_0_4_0_are_holds_even_where_it_set_both(is_taken_up):
    found = node(True, UPGRADING | CARVING)
    for holder, cordon in ((holds.MIG, {"unschedulable": True}), (holds.UPGRADE, {})):
        with pytest.raises(NodeBusy, match=f"held by {holder} .*annotate node a accelfleet.io/(upgrade|mig-change)-"):
            holds.taking(found, holds.AUTOSCALE, "")
        if is_taken_up:
            found = patched(found, holds.taking(found, holder, "again"))
        found = patched(found, holds.releasing(found, holder))
        assert found["spec"] == cordon
    assert holds.hold_of(found) is holds.hold_of(node(annotations=FAILED)) is None


FIELDS = st.sampled_from(["holder", "reason", "since", "was_cordoned"])


@given(st.text() | st.dictionaries(FIELDS, st.sampled_from([None, 0, [], "", "a\nb" * 999])).map(json.dumps))
def test_a_hold_that_cannot_be_read_still_holds(text):
    hold = holds.hold_of(node(annotations={holds.ANNOTATION: text}))
    assert hold.was_cordoned and len(str(hold)) < 700 and "\n" not in str(hold)


def pod(owner="ReplicaSet", namespace="team", annotations=(), volume=None, limits=(), read_only=False, **metadata):
    metadata |= {"name": "p", "namespace": namespace, "annotations": dict(annotations)}
    metadata["ownerReferences"] = [{"kind": owner, "controller": True}] if owner else []
    container = {"resources": {"limits": dict(limits)}, "volumeMounts": [{"name": "v", "readOnly": read_only}]}
    volumes = [{"name": "v", **volume}] if volume else []
    return pod_on_node({"metadata": metadata, "spec": {"containers": [container], "volumes": volumes}})


SCRATCH, HOST = {"emptyDir": {}}, {"hostPath": {"path": "/data"}}


@pytest.mark.parametrize(
    ("found", "back", "gone", "unasked"),
    [
        (pod(), "", "", ""),
        (pod(None), "no_controller", "no_controller", "no_controller"),
        (pod(None, "kube-system"), "no_controller", "no_controller", "no_controller"),
        (pod(None, deletionTimestamp="now"), "", "", ""),
        (pod(volume=SCRATCH), "empty_dir", "empty_dir", "empty_dir"),
        (pod(volume={"emptyDir": {"medium": "Memory"}}), "", "", ""),
        (pod(namespace="kube-system", volume=SCRATCH), "", "", ""),
        (pod("DaemonSet", volume=HOST), "", "", ""),
        (pod(volume=HOST), "", "host_path", "host_path"),
        (pod(volume=HOST, read_only=True), "", "", ""),
        (pod(volume={"hostPath": {"path": "/run/x.sock", "type": "Socket"}}), "", "", ""),
        (pod("Job"), "", "", "running_work"),
        (pod(limits={GPU: "1"}), "", "", "running_work"),
        (pod(limits={GPU: "0", "example.com/dongle": "1"}), "", "", ""),
        (pod(None, annotations={SAFE: "true"}, volume=SCRATCH, limits={GPU: "1"}), "", "", ""),
        (pod(annotations={SAFE: "false"}), "", "", "do_not_evict"),
        (pod(namespace="kube-system", annotations={SAFE: "true", PIN: "true"}), "", "", "do_not_evict"),
    ],
)
def test_what_each_kind_of_drain_loses_of_a_pod(found, back, gone, unasked):
    causes = [" ".join(loss.cause for loss in pod_losses(drain, found)) for drain in (BACK, GONE, UNASKED)]
    assert causes == [back, gone, unasked]


PODS = st.builds(
    PodOnNode,
    namespace=st.sampled_from(["team", "kube-system"]),
    **dict.fromkeys(("name", "uid", "node"), st.just("p")),
    owner=st.sampled_from([None, "Job", "ReplicaSet", "StatefulSet", "DaemonSet"]),
    **dict.fromkeys(("host_data", "safe_to_evict", "is_ending"), st.booleans()),
    devices=st.sampled_from([(), (GPU,)]),
    pinned_by=st.sampled_from([None, f"{PIN}=true"]),
)


@given(PODS)
def test_a_graver_drain_loses_no_less_and_only_a_fence_frees_the_state_of_a_dead_node(found):
    back, gone, unasked = (set(pod_losses(drain, found)) for drain in (BACK, GONE, UNASKED))
    assert back <= gone <= unasked
    assert {loss.cause for loss in pod_losses(UNASKED, replace(found, safe_to_evict=True))} <= {"do_not_evict"}
    assert pod_losses(UNASKED, found, ready=False) == []
    has_state = found.has_claims or found.owner == "StatefulSet"
    assert bool(pod_losses(replace(GONE, fenced=False), found, ready=False)) == has_state


def volume(*terms, phase="Bound", policy="Delete", claimed=True):
    """Each term is a mapping of labels to the values that they may have."""
    rules = [[{"key": key, "operator": "In", "values": list(values)} for key, values in term.items()] for term in terms]
    spec = {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": each} for each in rules]}}}
    spec |= {"claimRef": {"namespace": "team", "name": "data"}} if claimed else {}
    return {"spec": {**spec, "persistentVolumeReclaimPolicy": policy}, "status": {"phase": phase}}


LABELS = {
    name: {HOSTNAME: name.upper(), ZONE: zone, "lvm.example/node": name}
    for name, zone in zip("abc", "122", strict=True)
}
NODES = [{"metadata": {"name": name, "labels": labels}} for name, labels in LABELS.items()]


@pytest.mark.parametrize(
    ("found", "is_lost"),
    [
        (volume({HOSTNAME: "A"}), True),
        (volume({"metadata.name": "a"}), True),
        (volume({"lvm.example/node": "a", ZONE: "1"}), True),
        (volume({HOSTNAME: "AZ"}), True),
        (volume({HOSTNAME: "A"}, phase="Released", policy="Retain"), True),
        (volume({HOSTNAME: "A"}, phase="Released"), False),
        (volume({HOSTNAME: "A"}, claimed=False), False),
        (volume({HOSTNAME: "AB"}), False),
        (volume({ZONE: "1"}), False),
        (volume({HOSTNAME: "A"}, {ZONE: "1"}), False),
        (volume(), False),
    ],
)
def test_a_volume_goes_with_the_only_node_that_can_have_it(found, is_lost):
    volumes = local_volumes([found], NODES)
    assert [bool(losses(drain, "a", (), volumes)) for drain in (BACK, GONE)] == [False, is_lost]


TERMS = st.fixed_dictionaries(
    {HOSTNAME: st.text("ABCZ", min_size=1, max_size=3)}, optional={ZONE: st.sampled_from(["1", "2"])}
)


@given(st.lists(TERMS, min_size=1, max_size=3), st.sets(st.sampled_from("abc")))
def test_nodes_that_go_together_lose_a_volume_just_when_none_that_stays_can_have_it(terms, leaving):
    homes = {name for name, has in LABELS.items() if any(all(has[key] in it[key] for key in it) for it in terms)}
    volumes = local_volumes([volume(*terms)], NODES)
    losing = {name for name in leaving if losses(GONE, name, (), volumes, leaving=leaving)}
    assert losing == (homes if homes <= leaving else set())
