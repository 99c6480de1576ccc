"""What works now, and would not after a reboot. NVIDIA's driver has checks of its own."""

from __future__ import annotations

from collections.abc import Collection

from ..._base.findings import Finding
from ..._node.facts.model import NodeFacts


def check_reboot(facts: NodeFacts, needed_modules: Collection[str | None]) -> list[Finding]:
    boot, board, found = facts["boot"], facts["raspberry_pi"], []
    for folder, why in boot["volatile"].items():
        found.append(
            (f"{folder} {why}, so K3s would come back without its files", "Put it on a disk that is in fstab.")
        )
    for module in (module for module in boot["lost_modules"] if module in needed_modules):
        remedy = "Install that kernel's extra modules (on Ubuntu, linux-modules-extra)."
        found.append((f"kernel {boot['next_kernel']} is installed, and has no {module} module", remedy))
    flag = "cgroup_enable=memory"
    if board and board["cmdline"] and flag in boot["cmdline"] and flag not in board["cmdline"].splitlines()[0].split():
        found.append((f"the memory cgroup is on, but {board['cmdline_path']} no longer turns it on", f"Add {flag}."))
    if boot["lost_xrt"]:
        problem = "XRT's driver is loaded, but the kernel that boots next has no xocl module"
        found.append((problem, "Install XRT again, with that kernel's headers."))
    return [Finding("reboot", problem, remedy, blocking=False) for problem, remedy in found]
