from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
"""

    MEMBERSHIP = r"""
options:
  type:
    description: V(gateway) or V(worker). A site's workers are reached through its gateway, if it has one.
    type: str
  cluster:
    description: The cluster to join. By default the provider's name.
    type: str
  k3s_role:
    description: V(server) or V(agent). By default a gateway is a server.
    type: str
  schedulable:
    description: Whether it runs workloads. By default a gateway does only if its cluster has no workers.
    type: raw
  jump:
    description: V(true) marks the way in among several gateways of one site.
    type: raw
  ssh_port:
    description: The SSH port at the address that is dialled.
    type: str
  host_key:
    description: The public host key, as a line of a C(.pub) file. By default it is learnt at first contact.
    type: str
  relay:
    description: >-
      The host through which a gateway is reached, as C(user@host:port), with an address or a DNS name with its
      domain. By default the user is the device's, and the port 22.
    type: str
    version_added: 0.5.0
  relay_port:
    description: >-
      For a gateway behind NAT. It dials out to the relay, and is found at this port of its loopback. Use 1024 or
      more, and best below 32768, where Linux starts to give out its own.
    type: str
    version_added: 0.5.0
  relay_host_key:
    description: The relay's public host key. By default it is learnt at first contact.
    type: str
    version_added: 0.5.0
  relay_key_file:
    description: >-
      The path of our SSH key for the relay, starting with C(/) or C(~). By default the gateway's, and ssh's agent and
      config.
    type: str
    version_added: 0.5.0
  window:
    description: When its site may be changed, such as C(Sat,Sun 02:00-05:00 Europe/Oslo). It sets C(rollout_window).
    type: str
    version_added: 0.5.0
  labels:
    description: The labels of its Kubernetes node. They replace the stored ones.
    type: dict
"""

    LOGIN = r"""
options:
  username:
    description: The SSH login. A new device takes its profile's by default, and a cloud node else its image's.
    type: str
  private_key_secret:
    description:
      - The stored secret that holds the SSH key, as a name or as C(name) and C(key) (by default C(privateKey)).
      - A device that names no key uses its gateway's.
    type: raw
  private_key_file:
    description: The path of the SSH key on the controller, instead of a stored secret.
    type: str
"""

    MACHINE = r"""
options:
  subnets:
    description:
      - On AWS, subnet ids, of which the one in the machine's zone is used. By default the default VPC.
      - On OpenStack, networks or subnets by name or id.
      - On AWS, a zone that has none of these subnets is passed over.
    type: list
    elements: str
    aliases: [subnet]
  security_groups:
    description:
      - Names or ids. They must admit SSH, or no machine is made, and the cluster's own traffic.
      - On AWS, by default the VPC's default group, which is refused until it has a rule for SSH.
    type: list
    elements: str
  ssh_key:
    description:
      - The name of a key pair in the cloud.
      - Without one, cloud-init installs the public half of C(private_key_secret) or C(private_key_file).
    type: str
  instance_profile:
    description: The name or ARN of an IAM instance profile, on AWS.
    type: str
  tags:
    description: Tags on AWS, metadata on OpenStack. A node's own are added to its profile's.
    type: dict
  root_disk:
    description:
      - The root disk's size, where a bare number is GiB.
      - By default 100 GiB with a GPU or FPGA. Without, at least 20 GiB on AWS, and the flavor's on OpenStack.
    type: str
  assign_public_ip:
    description: Whether the machine gets a public address. By default its subnet decides; on OpenStack, none.
    type: bool
  floating_network:
    description: The external network that gives the public address, on OpenStack.
    type: str
  metadata_hop_limit:
    description:
      - On AWS, how many hops the metadata service's answer may take. By default V(1), which keeps pods from it.
      - V(2) gives every pod on the node the role of C(instance_profile).
    type: int
    version_added: 0.5.0
  kms_key:
    description: On AWS, the id, alias or ARN of the key that encrypts the root disk. By default the account's for EBS.
    type: str
    version_added: 0.5.0
"""

    NEEDS = r"""
options:
  instance_type:
    description: The type's name.
    type: str
  zone:
    description: Only this zone.
    type: str
  architecture:
    description: V(amd64) or V(arm64), also as V(x86_64) or V(aarch64).
    type: str
  min_vcpus:
    description: The least number of virtual CPUs.
    type: int
  min_memory:
    description:
      - The least memory, such as V(16Gi). V(16GB) is the same.
      - V(16G) is 16,000,000,000 bytes, as in Kubernetes.
    type: str
  gpu_model:
    description: Such as V(L4) or V(A100). It matches whole words in any case, so V(L4) is no L40S.
    type: str
  gpu_manufacturer:
    description: Such as V(NVIDIA) or V(AMD).
    type: str
  min_gpus:
    description:
      - The least number of cards. A type with an eighth of a card counts as V(0.125).
      - By default V(1) if any other GPU option is given.
    type: float
  min_gpu_memory:
    description: The least memory of each GPU.
    type: str
  min_fpgas:
    description:
      - The least number of FPGAs.
      - FPGAs, Inferentia and Trainium never count as GPUs.
    type: int
  spot:
    description: Spot machines, which the cloud may take back, chosen by their spot price.
    type: bool
  max_price:
    description: The most that an hour at full load may cost by the catalog. A type with no price does not meet it.
    type: float
"""

    AMOUNTS = r"""
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  cpu:
    description: Cores, such as V(16) or V(500m).
    type: str
  memory:
    description: Such as V(64Gi). V(64GB) is the same, and V(64G) is 64 billion bytes, as in Kubernetes.
    type: str
  storage:
    description: The size of all persistent volume claims together, such as V(2Ti).
    type: str
  gpus:
    description:
      - Counts by flavor, as a mapping or as C(flavor=count,...). They replace the stored ones.
      - A flavor is a product such as V(NVIDIA-A100-SXM4-80GB), or a slice such as V(NVIDIA-A100-SXM4-80GB/1g.10gb).
        Some of the product's words will do where they can mean only one.
    type: raw
  resources:
    description: Counts of FPGAs and other extended resources, by resource name, in the same two forms.
    type: raw
  burst:
    description:
      - What may be asked for beyond those amounts, so that pods pend and autoscale buys nodes. It is no promise.
      - A mapping of C(cpu), C(memory), C(gpus) and C(resources), or a text such as V(cpu=8, example.com/dongle=2).
      - Quotas' bursts must fit their envelope's, and those must fit M(accelfleet.core.autoscale_policy).
    type: raw
    version_added: 0.4.0
"""

    HOST_STORE = r"""
options:
  host_store:
    description: Wins over O(store). The role cannot pass that one, since to omit it would also drop a module default.
    type: str
  host_master_key_file:
    description: Wins over O(master_key_file), for the same reason.
    type: path
"""
