"""Writes a fleet as DeviceNode manifests: sites of one gateway and 49 workers, a folder each."""

from pathlib import Path

SITE_SIZE = 50

PROFILE = """\
apiVersion: core.skycluster.io/v1alpha1
kind: ProviderProfile
metadata:
  name: {site}
  namespace: skycluster-system
spec:
  platform: baremetal
  region: region-{region}
  regionAlias: region-{region}
  enabled: true
  zones:
    - {{name: hall, defaultZone: true, enabled: true, type: edge}}
    - {{name: yard, defaultZone: false, enabled: true, type: edge}}
"""
HEAD = """\
apiVersion: core.skycluster.io/v1alpha1
kind: DeviceNode
metadata:
  name: {site}-{name}
  namespace: skycluster-system
spec:
  providerRef: {site}
  deviceSpec:
"""
GATEWAY = """\
    type: gateway
    zone: hall
    publicIp: 203.0.113.{number}
    privateIp: 192.0.2.1
    auth:
      username: ops
      privateKeySecretRef:
        name: {site}-ssh
        key: privateKey
"""
WORKER = """\
    type: worker
    zone: {zone}
    privateIp: 192.0.2.{number}
    auth:
      username: ops
    configs:
      name: {title}
      vcpus: {vcpus}
      ram: {ram}
      price: "0"
      gpu:
        enabled: true
        manufacturer: NVIDIA
        model: {model}
        count: {count}
        memory: {memory}
"""
SECRET = """\
apiVersion: v1
kind: Secret
metadata:
  name: {site}-ssh
stringData:
  privateKey: |
    -----BEGIN {label}-----
    bm90IGEga2V5
    -----END {label}-----
"""
MACHINES = (
    {"title": "Jetson Orin NX", "vcpus": 8, "ram": "16GB", "model": "OrinNX", "count": 1, "memory": "16GB"},
    {"title": "Inference server", "vcpus": 32, "ram": "128GB", "model": "L4", "count": 2, "memory": "24GB"},
    {"title": "Training server", "vcpus": 96, "ram": "1024GB", "model": "A100", "count": 8, "memory": "80GB"},
)


def write_fleet(folder: Path, devices: int) -> Path:
    """Returns the inventory's configuration file."""
    for number in range(devices // SITE_SIZE):
        site = f"site-{number:03}"
        documents = [(HEAD + GATEWAY).format(site=site, name="gateway", number=number % 254 + 1)]
        for worker in range(1, SITE_SIZE):
            zone, machine = ("hall", "yard")[worker % 2], MACHINES[worker % len(MACHINES)]
            documents.append(
                (HEAD + WORKER).format(site=site, name=f"worker-{worker:02}", zone=zone, number=10 + worker, **machine)
            )
        home = folder / "sites" / site
        home.mkdir(parents=True)
        (home / "profile.yaml").write_text(PROFILE.format(site=site, region=number % 7))
        (home / "nodes.yaml").write_text("---\n".join(documents))
        (home / "secret.yaml").write_text(SECRET.format(site=site, label="OPENSSH PRIVATE KEY"))
    config = folder / "fleet.devices.yml"
    config.write_text("plugin: accelfleet.core.devices\nmanifests: [sites]\n")
    return config
