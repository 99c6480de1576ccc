import json
from collections import Counter

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.cards import CARDS
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.entries import parse
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.nodes import describe, unreadable
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.hardware.nodes import A100, GPU, gpu_node, mig_mixed_node, mig_single_node, node

SHARED_GPU = f"{GPU}.shared"
SLICE = "nvidia.com/mig-1g.10gb"
CONFIG = "nvidia.com/mig.config"
GKE = "cloud.google.com/gke-"
KARPENTER = "karpenter.k8s.aws/instance-gpu-"
NFD = "feature.node.kubernetes.io/"
INVALID = {f"{GPU}.product": f"{A100}-MIG-INVALID", f"{GPU}.count": 0, f"{GPU}.replicas": 0, f"{GPU}.memory": 0}


def flavors(found):
    return {(each["flavor"], each["resource"]): each["allocatable"] for each in found["flavors"]}


def has(found, **expected):
    assert {name: found[name] for name in expected} == expected


def test_every_field_of_a_gpu_node():
    labels = {
        "node-role.kubernetes.io/gpu": "",
        "node-role.kubernetes.io/control-plane": "true",
        "node.kubernetes.io/instance-type": "p4de.24xlarge",
        "topology.kubernetes.io/zone": "us-east-1a",
        "eks.amazonaws.com/nodegroup": "training",
    }
    taint = {"key": "busy", "effect": "NoExecute", "timeAdded": "2026-03-01T12:00:00Z"}
    raw = gpu_node("a", labels=labels, taints=[taint], resources={GPU: (7, 8)})
    raw["status"]["allocatable"].update(cpu="63500m", memory="500000000Ki")
    found = describe(raw)
    assert raw["metadata"]["labels"].keys() - found.pop("labels").keys() == {"nvidia.com/gfd.timestamp"}
    profiles = ("1g.10gb.me", "1g.10gb", "1g.20gb", "2g.20gb", "3g.40gb", "4g.40gb", "7g.80gb")
    names = [GPU, *(f"nvidia.com/mig-{profile}" for profile in profiles)]
    assert found == {
        "name": "a",
        "roles": ["control-plane", "gpu"],
        "role": "control-plane, gpu",
        "status": "Ready",
        "ready": True,
        "cordoned": False,
        "vcpus": 64,
        "memory_mib": 524288,
        "allocatable_cpu_millis": 63500,
        "allocatable_memory_bytes": 512_000_000_000,
        "pods": 110,
        "kubelet_version": "v1.33.1",
        "os_image": "Ubuntu 24.04.2 LTS",
        "kernel": "6.8.0-60-generic",
        "container_runtime": "containerd://2.0.5",
        "architecture": "amd64",
        "internal_ip": "10.183.190.67",
        "instance_type": "p4de.24xlarge",
        "zone": "us-east-1a",
        "node_group": "training",
        "taints": [{"key": "busy", "value": "", "effect": "NoExecute"}],
        "gpu_node": True,
        "gpu_model": A100,
        "gpu_manufacturer": "NVIDIA",
        "gpu_cards": 8,
        "schedulable_devices": 7,
        "total_devices": 8,
        "gpu_memory_mib": 81920,
        "driver": "580.65.06",
        "pci_device_id": "20b2",
        "compute_capability": "8.0",
        "sharing": None,
        "replicas": 1,
        "mig_capable": True,
        "mig_strategy": "mixed",
        "mig_config": None,
        "mig_state": None,
        "mig_slices": {},
        "fpgas": 0,
        "fpga_boards": [],
        "accelerators": {},
        "derived": {"pci_device_id": "Looked up in the table of MIG cards, not read from the node."},
        "flavors": [{"flavor": A100, "resource": GPU, "allocatable": 7, "total": 8, "memory_mib": 81920}],
        "resources": {},
        "offered_through": None,
        "gpu_resources": sorted(name + ending for name in names for ending in ("", ".shared")),
    }


def test_a_node_with_no_status_has_the_same_fields():
    bare = describe({"metadata": {"name": "a"}})
    has(bare, status="Not ready", role="worker", vcpus=None, gpu_node=False, gpu_cards=0, flavors=[], derived={})
    assert bare.keys() == describe(gpu_node("a")).keys() == unreadable("a").keys()


@pytest.mark.parametrize(
    ("ready", "cordoned", "status"), [(True, False, "Ready"), (True, True, "Cordoned"), (False, True, "Not ready")]
)
def test_status(ready, cordoned, status):
    has(describe(node("a", ready=ready, cordoned=cordoned)), status=status, ready=ready, cordoned=cordoned)


@pytest.mark.parametrize(
    ("annotations", "group"),
    [
        ({"oci.oraclecloud.com/node-pool-id": "ocid1.nodepool.oc1.a"}, "ocid1.nodepool.oc1.a"),
        ({"machine.openshift.io/machine": "openshift-machine-api/prod-gpu-1a-x7k2p"}, "prod-gpu-1a"),
        ({"machine.openshift.io/machine": "openshift-machine-api/prod-master-0"}, None),
    ],
)
def test_node_groups_in_annotations(annotations, group):
    assert describe(node("a", annotations=annotations))["node_group"] == group


@pytest.mark.parametrize(
    ("raw", "cards", "expected"),
    [
        (mig_single_node("a"), 2, {(f"{A100}/1g.10gb", GPU): 14}),
        (mig_single_node("a", "1g.10gb+me", 3), 3, {(f"{A100}/1g.10gb+me", GPU): 3}),
        (mig_single_node("a", replicas=2), 2, {(f"{A100}/1g.10gb-SHARED", GPU): 28}),
        (mig_single_node("a", replicas=2, renamed=True), 2, {(f"{A100}/1g.10gb-SHARED", SHARED_GPU): 28}),
        (mig_mixed_node("a"), 2, {(A100, GPU): 1, (f"{A100}/1g.10gb", SLICE): 7}),
        (mig_mixed_node("a", 0, cards=1, resources={GPU: 1}), 1, {(f"{A100}/1g.10gb", SLICE): 7}),
        (mig_mixed_node("a", replicas={SLICE: 3}), 2, {(A100, GPU): 1, (f"{A100}/1g.10gb-SHARED", SLICE): 21}),
        (mig_mixed_node("a", 0, {}, resources={GPU: 0, SLICE: 7}), 2, {}),
        (gpu_node("a", replicas=4), 8, {(f"{A100}-SHARED", GPU): 32}),
        (gpu_node("a", replicas=4, renamed=True, resources={GPU: 8}), 8, {(f"{A100}-SHARED", SHARED_GPU): 32}),
        (gpu_node("a", resources={SLICE: 7, SHARED_GPU: 32}), 8, {(A100, GPU): 8}),
        (gpu_node("a", resources={GPU: (0, 8)}), 8, {(A100, GPU): 0}),
        (gpu_node("a", resources={GPU: 0, SLICE: 7}), 8, {(A100, GPU): 0}),
        (gpu_node("a", labels=INVALID), None, {}),
        (gpu_node("a", cards=1, resources={GPU: 3}), 1, {(A100, GPU): 1, ("NVIDIA-unknown", GPU): 2}),
        (node("a", resources={GPU: 4}), 4, {("NVIDIA-unknown", GPU): 4}),
        (node("a", resources={GPU: 0, SHARED_GPU: 8}), None, {("NVIDIA-unknown-SHARED", SHARED_GPU): 8}),
        (node("a", resources={GPU: 0, SLICE: 7}), None, {("NVIDIA-unknown/1g.10gb", SLICE): 7}),
        (node("a", labels={f"{NFD}pci-0302_10de.present": "true"}), None, {}),
        (node("a", labels={"kubernetes.azure.com/accelerator": "nvidia"}), None, {}),
        (node("a", labels={"accelfleet.io/gpu": "jetson"}, resources={GPU: 1}), 1, {("NVIDIA-Jetson", GPU): 1}),
        (node("a", kernel="5.15.148-tegra", resources={GPU: 4}), 1, {("NVIDIA-Jetson-SHARED", GPU): 4}),
        (node("a", labels={"accelfleet.io/gpu": "jetson"}), 1, {}),
        (node("a", labels={f"{GKE}accelerator": "nvidia-l4"}, resources={GPU: 2}), 2, {("NVIDIA-L4", GPU): 2}),
        (node("a", labels={f"{KARPENTER}name": "t4", f"{KARPENTER}count": 4}), 4, {}),
        (
            node("a", labels={f"{KARPENTER}name": "a100", f"{KARPENTER}memory": 81920}, resources={GPU: 8}),
            8,
            {(A100, GPU): 8},
        ),
        (
            node("a", labels={f"{KARPENTER}name": "t4", f"{KARPENTER}count": 1}, resources={GPU: 4}),
            1,
            {("Tesla-T4-SHARED", GPU): 4},
        ),
    ],
)
def test_cards_and_flavors(raw, cards, expected):
    found = describe(raw)
    assert flavors(found) == expected
    has(found, gpu_node=True, gpu_cards=cards, schedulable_devices=sum(expected.values()), resources={})
    assert {name for name in raw["status"]["capacity"] if "nvidia" in name} <= set(found["gpu_resources"])
    assert cards or found["derived"]["gpu_cards"]
    assert any(expected.values()) or found["derived"]["schedulable_devices"]


def test_what_is_derived_says_so():
    single = describe(mig_single_node("a"))
    has(single, gpu_model=A100, gpu_memory_mib=81920, mig_slices={"1g.10gb": 14}, mig_strategy="single")
    assert single["flavors"][0]["memory_mib"] == 9728
    assert single["derived"].keys() == {"gpu_cards", "gpu_memory_mib", "pci_device_id"}
    unlabelled = describe(node("a", resources={GPU: 4}))
    has(unlabelled, gpu_model=None, gpu_memory_mib=None, mig_capable=None, driver=None)
    assert "taken to be a whole one" in unlabelled["derived"]["gpu_cards"]
    assert SLICE in describe(gpu_node("a", resources={SLICE: 7}))["derived"]["total_devices"]


def test_a_name_left_at_zero_makes_no_gpu_node():
    found = describe(node("a", resources={GPU: 0}, labels={f"{NFD}pci-0200_10de.present": "true"}))
    has(found, gpu_node=False, gpu_cards=0, flavors=[], resources={}, gpu_resources=[GPU])


def test_a_pci_id_gives_the_geometry_but_not_the_product():
    found = describe(node("a", labels={f"{NFD}pci-0302_10de_20b7.present": "true"}))
    has(found, pci_device_id="20b7", gpu_model=None, compute_capability="8.0", gpu_memory_mib=24576, mig_capable=True)
    assert "nvidia.com/mig-2g.12gb.me" in found["gpu_resources"]


def test_a_jetson_with_feature_labels():
    labels = {"nvidia.com/cuda.driver-version.full": "unknown.unknown.unknown", "nvidia.com/mig.capable": "false"}
    found = describe(gpu_node("a", "Orin", 1, labels=labels, kernel="5.15.148-tegra"))
    has(found, gpu_model="Orin", gpu_cards=1, driver=None, mig_capable=False, gpu_resources=[GPU, SHARED_GPU])


@pytest.mark.parametrize(("strategy", "sharing"), [("time-sharing", "time-slicing"), ("mps", "mps")])
def test_gke_partitions_and_shares(strategy, sharing):
    labels = {
        f"{GKE}accelerator": "nvidia-tesla-a100",
        f"{GKE}gpu-partition-size": "2g.10gb",
        f"{GKE}gpu-sharing-strategy": strategy,
        f"{GKE}max-shared-clients-per-gpu": 5,
    }
    found = describe(node("a", labels=labels, resources={GPU: 30}))
    has(found, gpu_cards=2, sharing=sharing, replicas=5, mig_slices={"2g.10gb": 6}, mig_strategy="single")
    assert flavors(found) == {("NVIDIA-A100-SXM4-40GB/2g.10gb-SHARED", GPU): 30}


def test_slices_stay_slices_when_the_product_label_is_too_long():
    raw = mig_single_node("a", "2g.48gb", product="NVIDIA-RTX-PRO-6000-Blackwell-Max-Q-Workstation-Edition", per_card=2)
    found = describe(raw)
    has(found, gpu_cards=None, gpu_memory_mib=None)
    assert flavors(found) == {("NVIDIA-unknown/2g.48gb", GPU): 4}


ENTRIES = parse("""
mig-configs:
  all-1g.10gb: [{devices: all, mig-enabled: true, mig-devices: {1g.10gb: 2}}]
  uneven:
    - {devices: [0, 1], mig-enabled: true, mig-devices: {1g.10gb: 5}}
    - {devices: [2, 3], mig-enabled: true, mig-devices: {1g.10gb: 4}}
  filtered:
    - {device-filter: "0x20B010DE", devices: all, mig-enabled: true, mig-devices: {1g.10gb: 4}}
    - {device-filter: [0x20B210DE], devices: all, mig-enabled: true, mig-devices: {1g.10gb: 7}}
  threes: [{devices: all, mig-enabled: true, mig-devices: {1g.10gb: 3}}]
  odd: [7, {mig-devices: []}, {devices: all, mig-enabled: true, mig-devices: {1g.10gb: many}}]
""")


@pytest.mark.parametrize(
    ("labels", "cards", "why"),
    [
        ({}, 7, "From the slices"),
        ({CONFIG: "uneven"}, 3, "From the slices"),
        ({CONFIG: "filtered"}, 2, "From the slices"),
        ({CONFIG: "filtered", f"{GPU}.product": "NVIDIA-X1-MIG-1g.10gb"}, None, "does not account"),
        ({CONFIG: "threes"}, None, "does not account"),
        ({CONFIG: "odd"}, None, "does not account"),
        ({CONFIG: "elsewhere"}, None, "could not be read"),
        ({CONFIG: "all-2g.20gb"}, None, "could not be read"),
        ({CONFIG: None}, None, "no MIG configuration"),
        ({f"{CONFIG}.state": "pending"}, None, "not in effect (pending)"),
    ],
)
def test_cards_under_single_come_from_the_entry_in_effect(labels, cards, why):
    found = describe(mig_single_node("a", labels=labels), ENTRIES.get)
    has(found, gpu_cards=cards, schedulable_devices=14)
    assert why in found["derived"]["gpu_cards"]


def test_other_makers_gpus():
    amd = {"amd.com/gpu.product-name": "AMD_Instinct_MI300X_OAM", "amd.com/gpu.vram": "192G"}
    found = describe(node("a", labels=amd, resources={"amd.com/gpu": 8}))
    has(found, gpu_manufacturer="AMD", gpu_cards=8, gpu_memory_mib=196608, gpu_resources=["amd.com/gpu"], resources={})
    assert flavors(found) == {("AMD-Instinct-MI300X-OAM", "amd.com/gpu"): 8}
    found = describe(node("a", labels=amd, resources={"amd.com/gpu": 0, "amd.com/cpx_nps4": 64}))
    assert (found["gpu_cards"], flavors(found)) == (
        None,
        {("AMD-Instinct-MI300X-OAM/cpx_nps4", "amd.com/cpx_nps4"): 64},
    )
    intel = {"gpu.intel.com/product": "Flex_170", "gpu.intel.com/cards": "card0.card1"}
    found = describe(node("a", labels=intel, resources={"gpu.intel.com/i915": 20, "gpu.intel.com/i915_monitoring": 1}))
    has(found, gpu_cards=2, replicas=10, resources={})
    assert flavors(found) == {("Intel-Flex-170-SHARED", "gpu.intel.com/i915"): 20}
    found = describe(gpu_node("a", "Tesla-T4", 1, resources={"gpu.intel.com/xe": 1}))
    has(found, gpu_model="Tesla-T4", gpu_cards=2, schedulable_devices=2)
    assert flavors(found) == {("Tesla-T4", GPU): 1, ("Intel-unknown", "gpu.intel.com/xe"): 1}


def test_fpgas_accelerators_and_other_resources():
    accelerators = {"aws.amazon.com/neuron": 16, "habana.ai/gaudi": 8, "google.com/tpu": 4}
    others = {"amd.com/xilinx_u250_gen3x16-0": 2, "fpga.intel.com/region-69528db6": 1, "example.com/dongle": 3}
    found = describe(node("a", resources={**accelerators, **others, "attachable-volumes-aws-ebs": 39}))
    has(found, gpu_node=False, fpgas=3, accelerators=accelerators, resources=accelerators | others)
    assert describe(node("a", labels={f"{NFD}pci-1200_10ee.present": "true"}))["fpgas"] is None


@st.composite
def layouts(draw):
    """A Node, the entry that made it, and the truth: each card's slices, and the replicas of each kind of device."""
    card = draw(st.sampled_from([card for card in CARDS if 0 < len("".join(card.product_names[:1])) < 30]))
    product = card.product_names[0].replace(" ", "-")
    count, replicas, renamed = draw(st.integers(1, 8)), draw(st.sampled_from([1, 1, 2, 8])), draw(st.booleans())
    mode = draw(st.sampled_from(["whole", "single", "mixed"]))
    sharing = draw(st.sampled_from(["time-slicing", "mps"])) if mode == "whole" else "time-slicing"
    shape = {"product": product, "cards": count, "replicas": replicas, "renamed": renamed}
    cards = [Counter() for _ in range(count)]
    if mode == "whole":
        raw = gpu_node("a", sharing=sharing, **shape)
    elif mode == "single":
        profile = draw(st.sampled_from(card.profiles))
        each = draw(st.integers(1, profile.max_instances))
        cards = [Counter({profile.name: each})] * count
        raw = mig_single_node("a", profile.name, per_card=each, labels={CONFIG: "ours"}, **shape)
    else:
        for slices in cards:
            free = card.memory_slices
            for profile in draw(st.lists(st.sampled_from(card.profiles), max_size=4)):
                if profile.memory_slices <= free and slices[profile.name] < profile.max_instances:
                    slices[profile.name] += 1
                    free -= profile.memory_slices
        raw = mig_mixed_node("a", cards.count(Counter()), sum(cards, Counter()), **shape)
    stale = st.sampled_from([GPU, SHARED_GPU, SLICE, f"{SLICE}.shared"])
    for name, left in draw(st.dictionaries(stale, st.sampled_from(["0", "7"]))).items():
        for part in ("allocatable", "capacity"):
            raw["status"][part].setdefault(name, left)
    entry = [{"devices": [index], "mig-enabled": True, "mig-devices": dict(each)} for index, each in enumerate(cards)]
    return raw, entry, product, cards, replicas, sharing


@given(layouts())
def test_the_true_layout_comes_back(layout):
    raw, entry, product, cards, replicas, sharing = layout
    found = describe(raw, {"ours": entry}.get)
    slices = sum(cards, Counter())
    physical = +Counter({product: cards.count(Counter()), **{f"{product}/{name}": n for name, n in slices.items()}})
    expected = {name + ("-SHARED" if replicas > 1 else ""): count * replicas for name, count in physical.items()}
    assert {each["flavor"]: each["allocatable"] for each in found["flavors"]} == expected
    has(found, gpu_model=product, gpu_cards=len(cards), mig_slices=dict(slices), total_devices=sum(expected.values()))
    has(found, replicas=replicas, sharing=sharing if replicas > 1 else None, resources={})


_KEYS = [
    *(key for key in mig_mixed_node("a")["metadata"]["labels"] if key.startswith("nvidia") and "deploy" not in key),
    *(f"{GKE}{name}" for name in ("accelerator", "gpu-partition-size", "max-shared-clients-per-gpu")),
    *(f"{KARPENTER}{name}" for name in ("name", "count")),
    "gpu.intel.com/device.count",
    "amd.com/gpu.vram",
]
_VALUES = st.sampled_from([None, "", "0", "3", "9" * 40, "1g.10gb", "nvidia-l4", "X-MIG-1c.3g.20gb", "X-SHARED", "²"])
_NAMES = st.sampled_from([GPU, SHARED_GPU, SLICE, "nvidia.com/mig-", "amd.com/gpu", "gpu.intel.com/xe"])


@given(
    st.sampled_from([node, gpu_node, mig_single_node, mig_mixed_node]),
    st.dictionaries(st.sampled_from(_KEYS), _VALUES),
    st.dictionaries(_NAMES, st.sampled_from(["0", "5", "1k", "-1", "lots"])),
)
def test_odd_labels_never_fail_or_promise_more_than_is_advertised(build, labels, resources):
    raw = build("a", labels=labels, resources=resources)
    found = describe(raw)
    assert json.loads(json.dumps(found)) == found
    promised = Counter()
    for flavor in found["flavors"]:
        assert 0 <= flavor["allocatable"] <= flavor["total"]
        assert flavor["resource"] in found["gpu_resources"]
        promised[flavor["resource"]] += flavor["allocatable"]
    for name, count in promised.items():
        text = raw["status"]["allocatable"].get(name, "0")
        assert count == int({"1k": 1000, "-1": 0, "lots": 0}.get(text, text))
