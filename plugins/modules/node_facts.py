from __future__ import annotations

DOCUMENTATION = r"""
module: node_facts
short_description: Find a device's accelerators, and all that decides whether it can run K3s
version_added: 0.1.0
description:
  - Sets the fact C(accelfleet_node). It needs no driver, changes nothing and returns no secret.
  - Without root, the facts about K3s and the firewall are incomplete.
options:
  root:
    description: The top of the file tree to read, such as a mounted image. With any other than V(/), no command is
      run, so addresses, routes and the like come back empty.
    type: path
    default: /
  data_dir:
    description: The folder whose free space to report. By default, the one where K3s keeps its data.
    type: path
extends_documentation_fragment:
  - accelfleet.core._common
"""

EXAMPLES = r"""
- name: Look at the device
  accelfleet.core.node_facts:
  become: true

- name: Show the PCI IDs of its GPUs
  ansible.builtin.debug:
    msg: "{{ ansible_facts.accelfleet_node.gpus | map(attribute='device_id') }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  type: dict
  returned: success
  contains:
    accelfleet_node:
      description: The device. Besides the keys below, it has others for the roles' own use.
      type: dict
      contains:
        gpus:
          description: NVIDIA cards, each with C(address), C(vendor), C(vendor_id), C(device_id) and C(driver).
          type: list
          elements: dict
        nvswitches:
          description: How many NVSwitches are on the PCI bus.
          type: int
        fpgas:
          description: FPGA cards, with the keys of a GPU and C(board), C(shell) or null, C(factory_image), and
            C(xrt), which says whether XRT's driver offers the card to programs.
          type: list
          elements: dict
        possible_fpgas:
          description: Other devices with Xilinx's or Altera's vendor ID, which may be custom designs. The same keys.
          type: list
          elements: dict
        xrt:
          description: Whether Xilinx's runtime is C(installed) and its driver C(loaded), and its C(version) or null.
          type: dict
        jetson:
          description: A Jetson's C(model), C(l4t) release and C(jetpack) major. Null on other devices.
          type: dict
        nvidia:
          description: The versions C(driver_loaded) and C(driver_installed), and whether C(nouveau) is loaded.
          type: dict
        secure_boot:
          description: Whether Secure Boot is on.
          type: bool
        cgroup:
          description: The C(version), 1 or 2, and the C(controllers) that are on.
          type: dict
        k3s:
          description: Its C(version) and C(role), null where there is none, and whether it is C(active) and C(joined).
          type: dict
"""

from pathlib import Path
from typing import Any

from ..module_utils._module import Outcome, run_module
from ..module_utils._node.facts import collect

ARGUMENT_SPEC = {"root": {"type": "path", "default": "/"}, "data_dir": {"type": "path"}}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    return Outcome({"ansible_facts": {"accelfleet_node": collect.gather(Path(options["root"]), options["data_dir"])}})


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
