"""What AMD's device plugin finds in sysfs."""

from pathlib import Path


def shells(root):
    """By PCI address. Without XRT no function is marked as the user's, and one without a shell ends the search."""
    found = {}
    for marker in sorted(Path(root).glob("sys/bus/pci/devices/*/user_pf")):
        function = marker.parent
        names = [path.read_text().strip() for path in function.glob("rom*/VBNV")]
        if not names:
            raise LookupError(f"Error to get FPGA devices: Can't read file {function}/VBNV")
        found[function.name] = names[0]
    return found


def amd_resources(root):
    """The devices under each resource's name."""
    resources = {}
    for address, shell in shells(root).items():
        resources.setdefault(f"amd.com/{shell}-0", []).append(address)
    return resources
