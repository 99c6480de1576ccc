"""A node's cards are known from whoever publishes them, and a share is never a card."""

import json

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.dra import gpus_by_node
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.gpus import keep_unnamed
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.instance_types import cards_of_type
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.nodes import describe
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.products import PRODUCTS, predicted_labels
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.shares import card_share
from hypothesis import given
from hypothesis import strategies as st
from moto.ec2.models.instance_types import INSTANCE_TYPES

from .nodes import A100, GPU, dra_device, gpu_node, mig_mixed_node, mig_single_node, node, resource_slice

TYPE, HAMI = "node.kubernetes.io/instance-type", "hami.io/node-nvidia-register"
EKS, AKS = "eks.amazonaws.com/instance-gpu-", "karpenter.azure.com/sku-gpu-"
ALIBABA = {f"aliyun.accelerator/nvidia_{key}": it for key, it in {"name": "Tesla-T4", "count": 2}.items()}
OLD_HAMI = {HAMI: "GPU-1,10,15360,100,NVIDIA-Tesla T4,0,true:GPU-2,10,15360,100,NVIDIA-Tesla T4,0,true:"}


def hami(*models):
    return {HAMI: json.dumps([{"id": f"GPU-{n}", "count": 10, "type": model} for n, model in enumerate(models)])}


def labelled(labels, devices, **options):
    return node("a", labels=labels, resources={GPU: devices}, **options)


@pytest.mark.parametrize(
    ("raw", "flavor", "cards", "share"),
    [
        (labelled({f"{EKS}name": "l40s", f"{EKS}count": 4}, 4), "NVIDIA-L40S", 4, 1),
        (labelled({f"{EKS}name": "l40s", f"{EKS}count": 1}, 4), "NVIDIA-L40S-SHARED", 1, 1 / 4),
        (labelled({f"{EKS}name": "l4", f"{EKS}count": 0, f"{EKS}memory": 2861}, 1), "NVIDIA-L4-3Q", None, 1 / 8),
        (labelled({f"{AKS}name": "T4", f"{AKS}count": 1}, 2), "Tesla-T4-SHARED", 1, 1 / 2),
        (labelled({f"{AKS}name": "A100", TYPE: "Standard_NC48ads_A100_v4"}, 2), "NVIDIA-A100-80GB-PCIe", 2, 1),
        (labelled({TYPE: "Standard_NC4as_T4_v3"}, 1), "Tesla-T4", 1, 1),
        (labelled({TYPE: "Standard_NV6ads_A10_v5"}, 1), "NVIDIA-A10-4Q", None, 1 / 6),
        (labelled({TYPE: "Standard_NV72ads_A10_v5"}, 2), "NVIDIA-A10-24Q", 2, 1),
        (labelled({TYPE: "g5.12xlarge"}, 16), "NVIDIA-A10G-SHARED", 4, 1 / 4),
        (labelled({TYPE: "g6f.4xlarge"}, 1), "NVIDIA-L4-12Q", None, 1 / 2),
        (labelled({TYPE: "BM.GPU.A100-v2.8"}, 8), A100, 8, 1),
        (labelled({"k8s.amazonaws.com/accelerator": "nvidia-tesla-t4"}, 1), "Tesla-T4", 1, 1),
        (labelled({"k8s.amazonaws.com/accelerator": "true"}, 1), "NVIDIA-unknown", 1, 1),
        (labelled({"gpu.nvidia.com/class": "L40", "gpu.nvidia.com/count": 8}, 8), "NVIDIA-L40", 8, 1),
        (labelled({"doks.digitalocean.com/gpu-model": "l40s"}, 1), "NVIDIA-L40S", 1, 1),
        (labelled(ALIBABA, 2), "Tesla-T4", 2, 1),
        (labelled({}, 20, annotations=OLD_HAMI), "Tesla-T4-SHARED", 2, 1 / 10),
        (labelled({}, 10, annotations=hami("NVIDIA-NVIDIA L4")), "NVIDIA-L4-SHARED", 1, 1 / 10),
        (
            gpu_node("a", "NVIDIA-L4", 2, resources={GPU: 20}, annotations=hami("NVIDIA L4", "NVIDIA L4")),
            *("NVIDIA-L4-SHARED", 2, 1 / 10),
        ),
        (
            gpu_node("a", "NVIDIA-L4", 1, resources={GPU: 20}, annotations=hami("NVIDIA L4", "Tesla T4")),
            *("NVIDIA-unknown-SHARED", 2, 1 / 10),
        ),
        (gpu_node("a", "Tesla-T4", 2, annotations=OLD_HAMI), "Tesla-T4", 2, 1),
        (gpu_node("a", "NVIDIA-A10-8Q", 1), "NVIDIA-A10-8Q", None, 1 / 3),
        (mig_single_node("a", "3g.40gb", replicas=2), f"{A100}/3g.40gb-SHARED", 2, 3 / 14),
        (mig_mixed_node("a", 0, {"1g.6gb": 4}, 1, "NVIDIA-A30"), "NVIDIA-A30/1g.6gb", 1, 1 / 4),
        (node("a", resources={f"{GPU}.shared": 8}), "NVIDIA-unknown-SHARED", None, None),
        (node("a", resources={"amd.com/cpx_nps4": 8}), "AMD-unknown/cpx_nps4", None, 1 / 8),
    ],
)
def test_model_cards_and_share(raw, flavor, cards, share):
    found = describe(raw)
    [offer] = found["flavors"]
    assert (offer["flavor"], found["gpu_cards"], card_share(found, offer)) == (flavor, cards, pytest.approx(share))


@pytest.mark.parametrize(
    "labels", [{TYPE: "m5.large"}, {TYPE: "g5.medium"}, {f"{AKS}count": 0}, {f"{AKS}name": "V620"}]
)
def test_what_is_no_nvidia_machine(labels):
    assert not describe(node("a", labels=labels))["gpu_node"]


@pytest.mark.parametrize(
    ("resource", "options"),
    [
        ("aliyun.com/gpu-mem", {"labels": ALIBABA}),
        (
            "volcano.sh/vgpu-number",
            {"annotations": {"volcano.sh/node-vgpu-register": "GPU-1,10,15360,NVIDIA-Tesla T4,true,hami-core:" * 2}},
        ),
    ],
)
def test_another_plugins_shares_stay_its_resource(resource, options):
    found = describe(node("a", resources={resource: 20}, **options))
    names = "gpu_model", "gpu_cards", "flavors", "offered_through", "resources", "sharing"
    assert [found[name] for name in names] == ["Tesla-T4", 2, [], resource, {resource: 20}, "time-slicing"]


@given(st.text('[]{}":,type1 ', max_size=30))
def test_a_damaged_annotation_promises_no_more_devices(text):
    assert describe(labelled({}, 4, annotations={HAMI: text}))["schedulable_devices"] == 4


def test_only_the_whole_newest_generation_of_a_dra_pool_counts():
    card, other = dra_device(0), dra_device(1)
    possible = dra_device(0, "1g.10gb") | {"consumesCounters": [{"counterSet": "gpu-0"}]}
    found = gpus_by_node(
        [
            resource_slice("a", [card, other], generation=1),
            resource_slice("a", [card, possible], generation=2, count=2),
            resource_slice("a", [dra_device(2, "3g.40gb"), dra_device(2, "3g.40gb")], generation=2, count=2),
            resource_slice("half", [card], count=2),
            resource_slice("network", [card], driver="compute-domain.nvidia.com"),
        ]
    )
    assert {name: (each.cards, each.mig_slices) for name, each in found.items()} == {"a": (2, {"3g.40gb": 2})}


def test_the_cards_of_aws_types_are_those_that_aws_lists():
    known = {name: found for name in INSTANCE_TYPES if (found := cards_of_type(name))}
    assert len(known) > 40
    for name, (product, count) in known.items():
        [listed] = INSTANCE_TYPES[name]["GpuInfo"]["Gpus"]
        # It lists a part of a card as 0.
        assert (count, listed["Name"].split()[-1].upper() in product.upper()) == (listed["Count"] or 1, True), name


def test_a_pooled_flavor_keeps_its_name_unless_it_was_a_share():
    whole, shared = (describe(labelled({TYPE: "g6.xlarge"}, devices)) for devices in (1, 4))
    assert [keep_unnamed(each, ["NVIDIA-unknown"]) for each in (whole, shared)] == [True, False]
    assert [each["flavors"][0]["flavor"] for each in (whole, shared)] == ["NVIDIA-unknown", "NVIDIA-L4-SHARED"]


@pytest.mark.parametrize("product", PRODUCTS)
def test_predicted_labels_are_read_back_as_that_card(product):
    found = describe(labelled(predicted_labels(product, 2, None), 2))
    assert (found["gpu_model"], found["gpu_cards"], found["sharing"]) == (product, 2, None)
    assert (found["gpu_memory_mib"], found["compute_capability"], found["mig_capable"]) == PRODUCTS[product]
