"""GPU hosts as file trees, and their plans."""

from dataclasses import replace

from ansible_collections.accelfleet.core.plugins.module_utils._gpu import toolkit

from tests.unit.node.trees import dpkg, facts_of, pci

REQUEST = toolkit.Request(True, None, "https://toolkit.example", True, None, "https://cuda.example/repos", False)
MARK = {"etc/modprobe.d/accelfleet-nvidia.conf": ""}
LOADED = {"sys/module/nvidia/version": "580.95.05\n"}
# What modinfo says. No command is run on a tree.
INSTALLED = {"driver_installed": "580.95.05"}
IDS = {"GT710": "128b", "GTX1080": "1b06", "P400": "1cb3", "V100": "1db5", "T400": "1fb2", "A100": "20b2"}
IDS |= {"A10": "2236", "L4": "27b8", "B200": "2901", "RTX5090": "2b85", "PRO6000": "2bb5"}


def cards(*names):
    """On the buses 10, 11 and so on."""
    trees = (pci(f"{bus}:00.0", "10de", IDS[name], "030000") for bus, name in enumerate(names, 10))
    return {path: text for tree in trees for path, text in tree.items()}


def system(name, version):
    return {"etc/os-release": f'ID={name}\nVERSION_ID="{version}"\n'}


def recorded(*names):
    return {"var/lib/accelfleet/installed-packages": "\n".join(names)}


def toolkit_packages(version="1.20.0-1", state="hold", *others):
    packages = dpkg(*((name, version, state) for name in toolkit.PACKAGES), *others)
    return packages | {"usr/bin/nvidia-container-runtime": ""}


def plan_for(root, *trees, asked=None, **sections):
    facts = facts_of(root, *trees, **{"kernel": {"release": "6.8.0-1"}, **sections})
    return toolkit.plan_toolkit(replace(REQUEST, **asked or {}), facts)


def warnings(plan):
    return [str(finding) for finding in plan.findings if not finding.blocking]
