"""Synthetic replies of Compute Engine and Cloud Billing. The names are Google's; the prices are only plausible."""

REGION = "us-central1"
ZONES = ("us-central1-a", "us-central1-b")


def machine_type(name, vcpus, gib, card=None, cards=1, ssds=0, **more):
    item = {"kind": "compute#machineType", "name": name, "guestCpus": vcpus, "memoryMb": int(gib * 1024)}
    if card:
        item["accelerators"] = [{"guestAcceleratorType": card, "guestAcceleratorCount": cards}]
    if ssds:
        item["bundledLocalSsds"] = {"defaultInterface": "NVME", "partitionCount": ssds}
    return item | {"isSharedCpu": False} | more


def sku(description, *tiers, unit="h", usage=None, region=REGION):
    rates = [
        {
            "startUsageAmount": 730 * index,
            "unitPrice": {"currencyCode": "USD", "units": str(int(amount)), "nanos": round(amount % 1 * 1e9)},
        }
        for index, amount in enumerate(tiers)
    ]
    return {
        "description": description,
        "category": {"usageType": usage or ("Preemptible" if "Preemptible" in description else "OnDemand")},
        "serviceRegions": [region],
        "pricingInfo": [{"pricingExpression": {"usageUnit": unit, "tieredRates": rates}}],
    }


def series(name, core, ram, ram_unit="GiBy.h", **more):
    return [
        sku(f"{name} Core running in Americas", core, **more),
        sku(f"{name} Ram running in Americas", ram, unit=ram_unit, **more),
    ]


_EVERYWHERE = [
    machine_type("e2-micro", 2, 1, isSharedCpu=True),
    machine_type("f1-micro", 1, 0.6, isSharedCpu=True),
    machine_type("n2-standard-4", 4, 16, architecture="X86_64", deprecated={"state": "ACTIVE"}),
    machine_type("n1-ultramem-40", 40, 961, deprecated={"state": "DEPRECATED"}),
    machine_type("m2-ultramemx-96", 96, 600, deprecated={"state": "OBSOLETE"}),
    machine_type("g2-standard-4", 4, 16, "nvidia-l4", architecture="X86_64"),
]
MACHINE_TYPES = {
    ZONES[0]: [
        *_EVERYWHERE,
        machine_type("t2a-standard-2", 2, 8, architecture="ARCHITECTURE_UNSPECIFIED"),
        machine_type("c4d-standard-8-lssd", 8, 31, ssds=1),
        machine_type("a2-ultragpu-2g", 24, 340, "nvidia-a100-80gb", 2, ssds=2),
        machine_type("a3-ultragpu-8g", 224, 2952, "nvidia-h200-141gb", 8, ssds=32),
        machine_type("a4-highgpu-8g", 224, 3968, "nvidia-b200", 8, ssds=32),
        machine_type("g4-standard-12", 12, 45, "nvidia-rtx-pro-6000"),
        machine_type("ct5lp-hightpu-4t", 112, 192, "ct5lp", 4),
    ],
    ZONES[1]: _EVERYWHERE,
    "us-central1-f": [],
}
SKUS = [
    *series("E2 Instance", 0.02181159, 0.00292353),
    *series("N2 Instance", 0.031611, 0.004237),
    *series("Spot Preemptible N2 Instance", 0.008, 0.001),
    *series("N2 Instance", 9, 9, region="europe-west4"),
    *series("N2 Custom Instance", 9, 9),
    *series("N2 Sole Tenancy Instance", 9, 9),
    sku("Commitment v1: N2 Cpu in Americas for 1 Year", 9, usage="Commit1Yr"),
    *series("T2A Arm Instance", 0.0249, 0.0034),
    *series("C4D Instance", 0.03, 0.004, "GBy.h"),
    sku("C4D Instance Local SSD running in Americas", 0.146, unit="GiBy.mo"),
    sku("SSD backed Local Storage", 0.073, unit="GiBy.mo"),
    sku("Micro Instance with burstable CPU running in Americas", 0, 0.0076),
    *series("G2 Instance", 0.025, 0.003),
    *series("Spot Preemptible G2 Instance", 0.01, 0.001),
    sku("Nvidia L4 GPU running in Americas", 0.56),
    sku("Nvidia L4 GPU attached to Spot Preemptible VMs running in Americas", 0.22),
    sku("Nvidia L4 GPU attached to DWS Defined Duration VMs running in Americas", 9),
    sku("Reserved Nvidia L4 GPU running in Americas", 9),
    *series("A2 Instance", 0.03, 0.004),
    *series("Spot Preemptible A2 Instance", 0.01, 0.002),
    sku("Nvidia Tesla A100 GPU running in Americas", 2.9),
    sku("Nvidia Tesla A100 80GB GPU running in Americas", 3.9),
    sku("Nvidia Tesla A100 80GB GPU attached to Spot Preemptible VMs running in Americas", 1.5),
    sku("H200 141GB GPU running in Americas", 9.3),
    sku("Spot Preemptible A4 Nvidia B200 (1 gpu slice) running in Americas", 4.95, usage="OnDemand"),
    sku("1/8 vGPU no lssd running in Iowa", 0.65),
    sku("TpuV5e running in Americas", 1.2),
]
IMAGES = {
    "ubuntu-2204-lts": "ubuntu-2204-jammy-v20260901",
    "ubuntu-2204-lts-arm64": "ubuntu-2204-jammy-arm64-v20260901",
    "ubuntu-2404-lts-amd64": "ubuntu-2404-noble-amd64-v20260902",
    "ubuntu-2404-lts-arm64": "ubuntu-2404-noble-arm64-v20260902",
}
