"""Documents for the tests of fleet_apply, beside those of the inventory's tests."""

from tests.unit.providers.devices.sites import gateway, profile, secret, worker

T4 = {"count": 1, "enabled": True, "manufacturer": "NVIDIA", "model": "T4", "memory": "16GB"}
SMALL = {"name": "m1.small", "nameLabel": "1vCPU-2GB", "generation": "m1", "price": "0.0015", "ram": "2GB", "vcpus": 1}


def images(*labels, provider="campus", name="campus-images"):
    listed = [{"zone": "hall", "nameLabel": label, "name": f"local-{label}"} for label in labels]
    return {"kind": "Image", "metadata": {"name": name}, "spec": {"providerRef": provider, "images": listed}}


def instance_types(*offerings, provider="campus", name="campus-types", zone="hall"):
    spec = {"providerRef": provider, "offerings": [{"zone": zone, "zoneOfferings": list(offerings)}]}
    return {"kind": "InstanceType", "metadata": {"name": name}, "spec": spec}


CAMPUS = [
    profile("campus", platform="openstack", egressCosts=[{"type": "internet", "tiers": [{"fromGb": 0}]}]),
    images("ubuntu-22.04", "ubuntu-24.04"),
    instance_types(SMALL | {"gpu": T4}, {"name": "n1.small", "vcpus": 1, "ram": "4GB", "price": "0.02"}),
]
MILL = [
    profile(),
    gateway(key="login", settings={"ssh-port": 2222}),
    worker(zone="yard", labels={"rack": "a1"}, configs={"gpu": {"count": 0.5, "unit": "TFLOPS"}}),
    secret(),
]
