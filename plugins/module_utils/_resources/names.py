"""Which names an extended resource may have. The rules raise InvalidInput as _base/names.py does."""

from __future__ import annotations

from .._base.errors import InvalidInput
from .._base.names import is_label_key, shown
from .._kube.node_resources import is_accelerator

# With their subdomains. InAccel's plugin uses the bare names of the makers.
_PLUGIN_DOMAINS = (
    *("nvidia.com", "amd.com", "intel.com", "xilinx.com", "mellanox.com", "xilinx", "intel", "bittware"),
    *("aws.amazon.com", "vpc.amazonaws.com", "aliyun.com", "volcano.sh", "kubevirt.io"),
    *("rdma", "smarter-devices", "squat.ai", "devic.es", "akri.sh"),
)


def is_extended(name: str) -> bool:
    """Kubernetes' own rule. A quota names the resource with `requests.` in front, so that must be a name too."""
    native = "/" not in name or "kubernetes.io/" in name
    return not native and not name.startswith("requests.") and is_label_key(f"requests.{name}")


def is_a_plugins(name: str) -> bool:
    domain = f".{name.partition('/')[0]}"
    return is_accelerator(name) or any(domain.endswith(f".{known}") for known in _PLUGIN_DOMAINS)


def resource_name(text: str) -> str:
    if not is_extended(text):
        raise InvalidInput(
            f"{shown(text)} cannot name an extended resource. Write it as example.com/dongle: a domain in lower case "
            "that neither ends in kubernetes.io nor starts with 'requests.', then '/' and at most 63 letters, digits, "
            "'-', '_' and '.', with a letter or digit at each end."
        )
    if is_a_plugins(text):
        raise InvalidInput(f"{shown(text)} is a name that a device plugin advertises. Use a domain of your own.")
    return text
