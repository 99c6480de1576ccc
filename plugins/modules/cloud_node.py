#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cloud_node
short_description: Make or remove a machine on AWS or OpenStack, and record it as a device
version_added: 0.2.0
description:
  - Give O(instance_type), or requirements. Of the catalog's types that fit, it takes the cheapest, and goes on to the
    next zone or type when the cloud has no capacity or quota.
  - Requirements choose only the architectures of the cluster's workers (else V(amd64)), no burstable type, and only
    GPUs that C(onboard) sets up, unless an option names another. Without O(max_price) they choose nothing over 10 an
    hour, and a later try costs at most twice the first.
  - The C(onboard) playbook then joins the node to its O(cluster). A cluster with no server is founded on it.
  - The options for the machine and its login default from the profile. The node is a V(worker) by default.
  - A retry, or a run that was killed, never makes a second machine. A machine that is gone is made again, and one that
    exists is never replaced. Only machines that this module made are removed.
notes:
  - Without O(max_price), requirements choose no accelerator that was not asked for, if any type fits without. On AWS
    they choose no type that lacks a price. Where there are no prices, a later try is at most twice the size of the
    first. Among equal prices, the default zone comes first.
  - No machine is bought that nobody could log in to. A discovered image needs O(private_key_secret),
    O(private_key_file) or O(ssh_key), and a security group must admit the SSH port. A rule for all traffic within the
    group counts only behind a gateway. An image of your own may bring its key, and only gets a warning; on OpenStack,
    name it by its id.
  - On a machine that exists, a later run updates only its tags, its recorded addresses and settings such as
    O(labels). Its image, network and disk are set at launch. A stopped machine gets a warning, and is not started. A
    new O(cluster) is recorded, but the node stays in the old one until C(remove_nodes) takes it out.
  - It fails with C(conflict) if the machine is of another type, zone or market, if the credentials lead to another
    account, or if another store has made a machine of this name. Such a machine cannot be adopted; its tag
    C(accelfleet-owner) finds it in the cloud. A run waits for another that is working on the same name.
  - A machine counts as gone when the cloud says so, or keeps denying its id. That takes five denials in 15 seconds on
    AWS, where none counts in the machine's first 5 minutes, and two on OpenStack.
  - If the cloud gives a new machine the address of a cloud node that is gone, that node's addresses are cleared, and
    the inventory leaves it out. If the address is another device's, the machine is given back and the next try is
    made.
  - On AWS, a client token keeps a repeated request from making a second machine. OpenStack has none, so a request
    that was under way when its run was killed can. The next run removes that server if it appears before the node is
    recorded, and otherwise names it in a warning.
  - Removal also releases the floating IP. It fails with C(conflict) if O(cluster) is given and is not the node's, or
    if the Node of that name is older than the machine and has other addresses; O(force) then ends the machine and
    leaves that Node. If the cluster's login lacks the purpose C(drain), or C(autoscale) to delete the Node, a warning
    says what was skipped.
  - On AWS, the instance and its disk also get the tags C(Name), C(accelfleet-owner), C(accelfleet-attempt) and
    C(accelfleet-store), and later edits reach only the instance. The image must boot from EBS. Spot requests are
    one-time, so AWS does not replace a machine that it takes back.
  - On OpenStack, the server has the three C(accelfleet-) tags as metadata, so it is found also when renamed. While its
    cell is down, the run fails. Floating IPs and ports bear the owner in their description, and no others are removed.
  - On OpenStack, each entry of O(subnets) is one interface, and a project with several networks must name one. Choosing
    among a network's subnets makes a port, which goes with the node. O(assign_public_ip=true) alone uses the only
    external network, and V(false) outweighs O(floating_network). O(ssh_key) is a key pair of the signed-in user. An
    image that another project shares is named by its id. A flavor without a disk boots from a volume of 20 GiB, or
    what the image needs.
  - A floating IP needs Neutron's extensions C(router), C(external-net) and C(standard-attr-description), and
    O(security_groups) needs C(security-group) and port security. Without them, the option is refused before the launch.
  - OpenStack's policies must allow, under Nova's C(os_compute_api:), C(os-availability-zone:list), C(os-keypairs:show),
    C(servers:detail), C(servers:show), C(servers:create) with C(:attach_network) and C(:attach_volume),
    C(servers:delete), C(server-metadata:create) and C(server-metadata:delete), and C(limits) for check mode to see the
    quota. Glance must allow C(get_image) and C(get_images). Neutron must allow C(get_network), C(get_subnet),
    C(get_security_group), C(get_port), C(create_port), C(delete_port), C(get_floatingip), C(create_floatingip),
    C(update_floatingip) and C(delete_floatingip).
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
  - accelfleet.core._fleet.needs
  - accelfleet.core._fleet.machine
  - accelfleet.core._fleet.login
  - accelfleet.core._fleet.membership
options:
  name:
    description: The name of the device and of the machine.
    type: str
    required: true
  provider:
    description: The profile's name. A new node needs it.
    type: str
  image:
    description:
      - A label from the catalog, or the cloud's own id or name.
      - By default V(ubuntu-24.04) for the type's architecture, else the newest Ubuntu.
    type: str
  max_attempts:
    description: How many pairs of type and zone to try.
    type: int
    default: 10
  timeout:
    description: How many seconds to wait for the machine to start or end, and for its node to be drained.
    type: int
    default: 600
  force:
    description:
      - Remove a cluster's server although the cluster has other devices.
      - Remove a node although pods, volumes or granted capacity would go with it, or its cluster does not answer.
      - Make a machine although another store has made one of that name.
    type: bool
    default: false
  keep_machine:
    description: With O(state=absent), only forget the node. The machine and its Node stay, and it goes on costing.
    type: bool
    default: false
  state:
    description:
      - With V(absent), end the machine with its root disk, and remove the device.
      - The node of a registered cluster is first checked and drained, as by C(remove_nodes), and its Node is deleted.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Get the cheapest node with an L4
  accelfleet.core.cloud_node:
    name: l4-1
    provider: aws-east
    gpu_model: L4
    cluster: inference

- name: Give it back
  accelfleet.core.cloud_node:
    name: l4-1
    state: absent
"""

RETURN = r"""
device:
  description:
    - The device, or null once it is removed. In check mode a new one has no addresses.
    - The fields are the options of M(accelfleet.core.device_node), with C(platform) and C(region). C(gpus) is the
      number of cards in C(configs), and C(gpu_throughput) its C(value) and C(unit).
    - A cloud node also has C(instance_id), C(instance_type), C(image), C(architecture), C(spot), C(launched), and the
      catalog's C(price) and C(currency) at its launch.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._base.names import node_name
from ..module_utils._fleet.cloud_nodes import ensure_node, remove_node
from ..module_utils._input.option_specs import LOGIN, MACHINE, MEMBERSHIP, NEEDS, STATE
from ..module_utils._input.options import read_option
from ..module_utils._module import Outcome
from ..module_utils._providers.snapshot import Snapshot
from ..module_utils._providers.views import device_views
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    "provider": {"type": "str"},
    "image": {"type": "str"},
    "max_attempts": {"type": "int", "default": 10},
    "timeout": {"type": "int", "default": 600},
    "force": {"type": "bool", "default": False},
    "keep_machine": {"type": "bool", "default": False},
    **NEEDS,
    **MACHINE,
    **LOGIN,
    **MEMBERSHIP,
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    name = read_option(options, "name", node_name)
    if options["state"] == "absent":
        remove_node(store, name, options)
        return Outcome({"device": None})
    retagged = ensure_node(store, name, options)
    return Outcome({"device": device_views(Snapshot(store))[name]}, changed=retagged)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
