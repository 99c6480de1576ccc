"""Synthetic replies of Azure's SKU, image and price lists. The names are Azure's; the prices are only plausible."""

REGION = "eastus"
ZONES = ("1", "2")
REGION_WITHOUT_ZONES = "westus"


def sku(name, vcpus=4, gib=16, zones="123", restrictions=(), location=REGION, **more):
    has = {
        "vCPUs": vcpus,
        "vCPUsAvailable": vcpus,
        "MemoryGB": gib,
        "CpuArchitectureType": "x64",
        "LowPriorityCapable": True,
        "HyperVGenerations": "V1,V2",
    }
    return {
        "resourceType": "virtualMachines",
        "name": name,
        "locations": [location],
        "locationInfo": [{"location": location, "zones": list(zones)}],
        "capabilities": [{"name": key, "value": str(value)} for key, value in (has | more).items()],
        "restrictions": list(restrictions),
    }


def restriction(zones=None, location=REGION):
    return {
        "type": "Zone" if zones else "Location",
        "values": [location],
        "restrictionInfo": {"locations": [location]} | ({"zones": list(zones)} if zones else {}),
        "reasonCode": "NotAvailableForSubscription",
    }


def price(size, amount, meter="", product="", **more):
    return {
        "currencyCode": "USD",
        "retailPrice": amount,
        "unitPrice": amount,
        "armRegionName": REGION,
        "effectiveStartDate": "2024-01-01T00:00:00Z",
        "productName": f"Virtual Machines Series {product}".strip(),
        "skuName": f"{size.removeprefix('Standard_').replace('_', ' ')} {meter}".strip(),
        "serviceName": "Virtual Machines",
        "unitOfMeasure": "1 Hour",
        "type": "Consumption",
        "armSkuName": size,
    } | more


SKUS = [
    {"resourceType": "disks", "name": "Premium_LRS", "locations": [REGION], "restrictions": []},
    sku("Standard_D4s_v5"),
    sku("Standard_D4ps_v5", CpuArchitectureType="Arm64", HyperVGenerations="V2", location="EastUS"),
    sku("Standard_B1ls", 1, 0.5, LowPriorityCapable=False),
    sku("Standard_E8-2s_v5", 8, 64, vCPUsAvailable=2),
    sku("Standard_NC4as_T4_v3", 4, 28, GPUs=1),
    sku("Standard_NC24ads_A100_v4", 24, 220, GPUs=1, restrictions=[restriction("13")]),
    sku("Standard_ND96isr_H100_v5", 96, 1900, GPUs=8, restrictions=[restriction()]),
    sku("Standard_NC6s_v3", 6, 112, "12", GPUs=1, restrictions=[restriction("123")]),
    sku("Standard_NV6ads_A10_v5", 6, 55, GPUs=1),
    sku("Standard_NV4as_v4", 4, 14, GPUs=1),
    sku("Standard_NP10s", 10, 168, "1", GPUs=1),
    sku("Standard_A2_v2", 2, 4, ""),
    sku("Standard_D4s_v5", zones="", location=REGION_WITHOUT_ZONES),
]
PRICES = [
    price("Standard_D4s_v5", 0.192),
    price("Standard_D4s_v5", 0.04, "Spot"),
    price("Standard_D4s_v5", 0.376, product="Windows"),
    price("Standard_D4s_v5", 0.08, "Spot", "Windows"),
    price("Standard_D4s_v5", 999, type="Reservation"),
    price("Standard_D4s_v5", 0.224, armRegionName=REGION_WITHOUT_ZONES),
    price("Standard_D4ps_v5", 0.154),
    price("Standard_B1ls", 0.0052),
    price("Standard_B1ls", 0.001, "Spot"),
    price("Standard_E8-2s_v5", 0.504),
    price("Standard_NC4as_T4_v3", 0.526),
    price("Standard_NC4as_T4_v3", 0.15, "Spot"),
    price("Standard_NC24ads_A100_v4", 3.673),
    price("Standard_NV6ads_A10_v5", 0.454),
    price("Standard_NV4as_v4", 0.233),
    price("Standard_NP10s", 0),
    price("Standard_NP10s", 0.33, "Low Priority"),
]
IMAGES = {
    ("ubuntu-22_04-lts", "server"): ["22.04.202609010"],
    ("ubuntu-22_04-lts", "server-arm64"): [],
    ("0001-com-ubuntu-server-jammy", "22_04-lts-gen2"): ["22.04.202608010"],
    ("0001-com-ubuntu-server-jammy", "22_04-lts-arm64"): ["22.04.202608010"],
    ("ubuntu-24_04-lts", "server"): ["24.04.202609020", "24.04.99", "24.04.202501010"],
    ("ubuntu-24_04-lts", "server-arm64"): ["24.04.202609020"],
}
