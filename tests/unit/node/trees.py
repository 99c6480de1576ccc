"""Devices as file trees, and the facts that the product reads from them."""

from ansible_collections.accelfleet.core.plugins.module_utils._node.facts import collect

UBUNTU = {
    "etc/os-release": 'ID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"\n',
    "run/systemd/system/.keep": "",
    "sys/fs/cgroup/cgroup.controllers": "cpuset cpu io memory pids\n",
}
ROCKY = {"etc/os-release": 'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.5"\n'}
NETWORK = {
    "addresses": [
        {"interface": "eth0", "address": "8.8.4.10", "prefix": 20},
        {"interface": "docker0", "address": "172.17.0.1", "prefix": 16},
        {"interface": "eth1", "address": "192.168.7.1", "prefix": 24},
    ],
    "routes": [{"interface": "eth0", "to": "default"}, {"interface": "eth1", "to": "192.168.7.0/24"}],
    "listening": [],
    "iptables": "1.8.10",
}


def pci(address, vendor, device, device_class):
    folder = f"sys/bus/pci/devices/0000:{address}"
    return {
        f"{folder}/vendor": f"0x{vendor}\n",
        f"{folder}/device": f"0x{device}\n",
        f"{folder}/class": f"0x{device_class}\n",
    }


def dpkg(*packages):
    """Each is a name, a version, and `install` or `hold`."""
    entries = (
        f"Package: {name}\nStatus: {want} ok installed\nVersion: {version}\n" for name, version, want in packages
    )
    return {"var/lib/dpkg/status": "\n".join(entries)}


def facts_of(root, *trees, **sections):
    """A dictionary in `sections` is merged into the facts' section of that name."""
    for tree in (UBUNTU, *trees):
        for name, text in tree.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
    facts = collect.gather(root)
    facts |= {"machine": "x86_64", "network": {**NETWORK, "listening": facts["network"]["listening"]}}
    return facts | {
        name: {**facts[name], **value} if isinstance(value, dict) else value for name, value in sections.items()
    }


def blocking(findings):
    return [str(finding) for finding in findings if finding.blocking]


A100 = pci("17:00.0", "10de", "20b2", "030200")
NVSWITCH = pci("c4:00.0", "10de", "1af1", "068000")
ORIN = {
    "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic, EABI: aarch64\n",
    "proc/device-tree/model": "NVIDIA Jetson AGX Orin Developer Kit\0",
}
SECURE_BOOT = {"sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c": "\x06\0\0\0\x01"}

XRT = {"opt/xilinx/xrt/version.json": '{\n  "BUILD_VERSION" : "2.16.204"\n}\n', "sys/module/xocl/version": "2.16.204\n"}
INACCEL_RUNTIME = {"etc/inaccel/runtimes/xilinx-fpga/inaccel.pc": ""}
U250_SHELL = "xilinx_u250_gen3x16_xdma_shell_4_1"


def alveo(bus="3b", ids=("5004", "5005"), shell=U250_SHELL, xrt=True):
    """A management and a user function. Only XRT's drivers mark them, and show the shell."""
    tree = pci(f"{bus}:00.0", "10ee", ids[0], "120000") | pci(f"{bus}:00.1", "10ee", ids[1], "120000")
    slot = f"sys/bus/pci/devices/0000:{bus}:00"
    if xrt:
        tree |= XRT | {f"{slot}.0/mgmt_pf": "", f"{slot}.1/user_pf": ""}
    return tree | ({f"{slot}.1/rom.u.0/VBNV": f"{shell}\n"} if xrt and shell else {})


def fpga_node(name, facts):
    """What the role passes on of a host's facts."""
    return {
        "name": name,
        "cards": facts["fpgas"],
        **{key: facts[key] for key in ("xrt", "inaccel_runtimes", "machine")},
    }
