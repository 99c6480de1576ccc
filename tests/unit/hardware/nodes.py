"""Node objects as the kubelet, node feature discovery and NVIDIA's operands leave them. An API server accepts them."""

import hashlib
import re
import zlib

GPU = "nvidia.com/gpu"
A100 = "NVIDIA-A100-SXM4-80GB"
# Memory in MiB, compute capability, and whether it has MIG. Any other product is given the A100's.
PRODUCTS = {
    A100: (81920, "8.0", True),
    "NVIDIA-A100-SXM4-40GB": (40960, "8.0", True),
    "NVIDIA-H100-80GB-HBM3": (81559, "9.0", True),
    "NVIDIA-L4": (23034, "8.9", False),
    "Tesla-T4": (15360, "7.5", False),
}
_CPU_FEATURES = (
    "ADX AESNI AVX AVX2 AVX512BITALG AVX512BW AVX512CD AVX512DQ AVX512F AVX512IFMA AVX512VBMI AVX512VL AVX512VNNI "
    "CMPXCHG8 FLUSH_L1D FMA3 FSRM FXSR FXSROPT GFNI IBPB LAHF MD_CLEAR MOVBE OSXSAVE SHA SPEC_CTRL_SSBD STIBP SYSCALL "
    "SYSEE VAES VMX VPCLMULQDQ WBNOINVD X87 XGETBV1 XSAVE XSAVEC XSAVEOPT XSAVES"
)
_OPERANDS = "container-toolkit dcgm dcgm-exporter device-plugin driver gpu-feature-discovery operator-validator"
_MOMENT = "2026-03-01T12:00:00Z"


def node(name, cpu="64", memory="512Gi", labels=None, resources=None, ready=True, images=0, **options):
    """A resource is a count or (allocatable, capacity), and a label of None is left out.

    The options are `cordoned`, `taints`, `annotations`, `provider_id` and `kernel`.
    """
    counts = {key: value if isinstance(value, tuple) else (value, value) for key, value in (resources or {}).items()}
    basic = {"cpu": cpu, "memory": memory, "pods": "110", "ephemeral-storage": "900Gi", "hugepages-2Mi": "0"}
    own = {"kubernetes.io/hostname": name, "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux"}
    spec = {"unschedulable": "cordoned", "taints": "taints", "providerID": "provider_id"}
    address = ".".join(map(str, (10, *zlib.crc32(name.encode()).to_bytes(4)[1:])))
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {key: str(value) for key, value in {**own, **(labels or {})}.items() if value is not None},
            "annotations": options.get("annotations", {}),
        },
        "spec": {field: options[option] for field, option in spec.items() if option in options},
        "status": {
            "allocatable": basic | {key: str(value[0]) for key, value in counts.items()},
            "capacity": basic | {key: str(value[1]) for key, value in counts.items()},
            "conditions": [
                *(_condition(f"{kind}Pressure", False) for kind in ("Memory", "Disk", "PID")),
                _condition("Ready", ready),
            ],
            "addresses": [{"type": "Hostname", "address": name}, {"type": "InternalIP", "address": address}],
            "nodeInfo": {
                "architecture": "amd64",
                "containerRuntimeVersion": "containerd://2.0.5",
                "kernelVersion": options.get("kernel", "6.8.0-60-generic"),
                "kubeletVersion": "v1.33.1",
                "operatingSystem": "linux",
                "osImage": "Ubuntu 24.04.2 LTS",
            },
            "images": [_image(index) for index in range(images)],
        },
    }


def gpu_node(name, product=A100, cards=8, replicas=1, sharing="time-slicing", renamed=False, **node_options):
    """Whole cards, which are shared if there are several `replicas`."""
    described, resources = _devices(GPU, product, cards, _facts(product)[0], replicas, sharing, renamed)
    return _with_operator(name, product, described, resources, node_options)


def mig_single_node(
    name, profile="1g.10gb", cards=2, product=A100, per_card=None, replicas=1, renamed=False, **node_options
):
    """Each card has `per_card` slices: by default as many as the operator's entry gives a card of 80 GB."""
    per_card = per_card or (1 if "+me" in profile else min(7 // int(profile[0]), 80 // _gigabytes(profile)))
    described, resources = _slices(GPU, product, profile, cards * per_card, replicas, renamed)
    mig = _mig("single", f"all-{profile.replace('+', '.')}")
    return _with_operator(name, product, described | mig, resources, node_options)


def mig_mixed_node(name, whole=1, slices=None, cards=2, product=A100, replicas=1, renamed=False, **node_options):
    """`slices` are the node's totals, 7 of 1g.10gb by default. `replicas` is one number, or one for each resource."""

    def replicas_of(resource):
        return replicas.get(resource, 1) if isinstance(replicas, dict) else replicas

    own = replicas_of(GPU) if whole else 0
    described, resources = _devices(GPU, product, whole, _facts(product)[0], own, "time-slicing", renamed)
    described |= {f"{GPU}.count": cards} | _mig("mixed", "custom")
    for profile, count in ({"1g.10gb": 7} if slices is None else slices).items():
        resource = f"nvidia.com/mig-{profile.replace('+', '.')}"
        more_labels, more_resources = _slices(resource, product, profile, count, replicas_of(resource), renamed)
        described |= more_labels
        resources |= more_resources
    return _with_operator(name, product, described, resources, node_options)


def dra_device(card, profile=None):
    """An A100, or a slice of it, as NVIDIA's DRA driver lists it."""
    texts = {"productName": A100.replace("-", " "), "type": "mig" if profile else "gpu"}
    texts |= {"profile": profile, "parentUUID": f"GPU-{card}"} if profile else {"uuid": f"GPU-{card}"}
    versions = {"cudaComputeCapability": {"version": "8.0.0"}, "driverVersion": {"version": "580.65.6"}}
    return {
        "name": f"gpu-{card}" + (f"-mig-{profile.replace('.', '')}" if profile else ""),
        "attributes": {name: {"string": text} for name, text in texts.items()} | versions,
        "capacity": {"memory": {"value": f"{_gigabytes(profile) if profile else 80}Gi"}},
    }


def resource_slice(name, devices, generation=1, count=1, driver="gpu.nvidia.com"):
    pool = {"name": name, "generation": generation, "resourceSliceCount": count}
    spec = {"driver": driver, "nodeName": name, "pool": pool, "devices": devices}
    return {"metadata": {"generateName": f"{name}-"}, "spec": spec}


def _devices(resource, product, count, memory, replicas, sharing, renamed):
    shared = replicas > 1
    labels = {
        "product": product + ("-SHARED" if shared and not renamed else ""),
        "count": count,
        "memory": memory,
        "replicas": replicas,
        "sharing-strategy": sharing if shared else "none",
    }
    # Node feature discovery drops a label that is too long.
    labels = {f"{resource}.{key}": value for key, value in labels.items() if len(str(value)) <= 63}
    return labels, {resource + (".shared" if shared and renamed else ""): count * replicas} if count else {}


def _slices(resource, product, profile, count, replicas, renamed):
    product = f"{product}-MIG-{profile.replace('+', '.')}"
    memory = _gigabytes(profile) * 1024 - 512
    labels, resources = _devices(resource, product, count, memory, replicas, "time-slicing", renamed)
    sizes = {"slices.gi": profile[0], "slices.ci": profile[0], "multiprocessors": 14 * int(profile[0])}
    return labels | {f"{resource}.{key}": value for key, value in sizes.items()}, resources


def _mig(strategy, config):
    return {
        "nvidia.com/mig.strategy": strategy,
        "nvidia.com/mig.config": config,
        "nvidia.com/mig.config.state": "success",
    }


def _with_operator(name, product, described, resources, options):
    _, capability, has_mig = _facts(product)
    labels = {
        **{f"feature.node.kubernetes.io/cpu-cpuid.{feature}": "true" for feature in _CPU_FEATURES.split()},
        **{f"{GPU}.deploy.{operand}": "true" for operand in _OPERANDS.split()},
        "feature.node.kubernetes.io/pci-10de.present": "true",
        "nvidia.com/cuda.driver-version.full": "580.65.06",
        "nvidia.com/cuda.runtime-version.full": "13.0",
        "nvidia.com/gfd.timestamp": "1772366400",
        "nvidia.com/mig.capable": str(has_mig).lower(),
        "nvidia.com/mig.strategy": "mixed",
        f"{GPU}.present": "true",
        f"{GPU}.compute.major": capability.partition(".")[0],
        f"{GPU}.compute.minor": capability.partition(".")[2],
        **described,
        **(options.pop("labels", None) or {}),
    }
    return node(name, labels=labels, resources=resources | (options.pop("resources", None) or {}), **options)


def _facts(product):
    return PRODUCTS.get(product, PRODUCTS[A100])


def _gigabytes(profile):
    return int(re.search(r"(\d+)gb", profile)[1])


def _condition(kind, holds):
    times = {"lastHeartbeatTime": _MOMENT, "lastTransitionTime": _MOMENT}
    message = "container runtime is down" if (kind, holds) == ("Ready", False) else "as the kubelet says"
    return {"type": kind, "status": str(holds), "reason": f"Kubelet{kind}", "message": message, **times}


def _image(index):
    repository = f"registry.example.com/team-{index % 7}/service-{index}"
    digest = hashlib.sha256(repository.encode()).hexdigest()
    return {"names": [f"{repository}@sha256:{digest}", f"{repository}:v1.{index}.0"], "sizeBytes": 10**8 + index}
