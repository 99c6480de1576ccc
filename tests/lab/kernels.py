"""The module lists of the kernels that hosts may claim. The stand-ins for modprobe and K3s follow them."""

import platform
import shlex

FOLDER = f"usr/lib/modules/{platform.release()}"
_MATCHES = "xt_comment xt_conntrack xt_mark xt_addrtype xt_multiport xt_statistic xt_MASQUERADE xt_nat xt_set"
_LEGACY = "ip_tables iptable_filter iptable_nat"
_IN_FOLDER = {
    "fs/overlayfs": "overlay",
    "drivers/net": "veth tun",
    "drivers/net/vxlan": "vxlan",
    "drivers/infiniband": "mlx5_core mlx5_ib ib_umad",
    "drivers/xrt": "xocl",
    "net/bridge": "bridge br_netfilter",
    "net/netfilter": f"nf_conntrack nf_nat nf_tables nft_compat nft_chain_nat x_tables {_MATCHES}",
    "net/netfilter/ipset": "ip_set",
    "net/ipv4/netfilter": _LEGACY,
}
_BUILT_IN = ("tun", "bridge")
LACKS = {
    "full": "",
    "jetpack6": "nft_compat ip_set xt_set",
    # Its cloud image, without kernel-modules-extra.
    "rhel10": f"br_netfilter nft_compat ip_set {_MATCHES} {_LEGACY}",
}


def lists(kernel, without=()):
    """Each file's text, by its path below the host's root."""
    absent = {*LACKS[kernel].split(), *without}
    paths = {name: f"kernel/{folder}/{name}.ko" for folder, names in _IN_FOLDER.items() for name in names.split()}
    present = [name for name in paths if name not in absent]
    return {
        f"{FOLDER}/modules.dep": "".join(f"{paths[name]}.xz:\n" for name in present if name not in _BUILT_IN),
        f"{FOLDER}/modules.builtin": "".join(f"{paths[name]}\n" for name in present if name in _BUILT_IN),
    }


def install(lab, host, kernel="full", without=()):
    """On a running host. K3s sees it at its next start."""
    files = lists(kernel, without)
    lab.on(host, " && ".join(f"printf %s {shlex.quote(text)} > /{path}" for path, text in files.items()))
