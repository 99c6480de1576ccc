from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  cluster:
    description: The registered cluster.
    type: str
    required: true
  provider:
    description:
      - The profile to buy from. By default that of the cluster's cloud nodes, else the cloud profile that has the
        cluster's name, else the only cloud profile.
    type: str
  headroom:
    description:
      - Room to keep free. A percentage, such as V(10%), is shaped like the workload.
      - Units are a mapping of C(units) and any of C(cpu), C(memory), C(ephemeral_storage), C(gpus) and C(resources).
      - A list can hold both kinds, and so can a text such as V(units=2, cpu=1, example.com/dongle=1; 10%).
      - Each unit must fit on one node, and C(gpus) means C(nvidia.com/gpu). Ocean's C(numOfUnits), C(cpuPerUnit),
        C(memoryPerUnit), C(gpuPerUnit) and C(autoHeadroomPercentage) work too.
      - A percentage, up to 200, is of the running and pending pods other than DaemonSets'. It is rounded up for each
        group of pods with the same placement rules and kinds of devices, so any percentage keeps a GPU free once a
        pod uses one.
    type: raw
  max_nodes:
    description: The most cloud nodes in all, counting those that the cluster has.
    type: str
  max_vcpus:
    description: The most vCPUs of cloud nodes in all.
    type: str
  max_hourly_cost:
    description:
      - The most that the cloud nodes may cost an hour in all, in the catalog's currency.
      - Without it, no machine is bought that costs more than 10 an hour.
      - While one of the cloud nodes has no price, nothing is bought under this limit.
    type: str
  min_age:
    description: A younger cloud node is not offered for removal. By default V(10m).
    type: str
  join_timeout:
    description: How long a new machine counts as room before it has joined. By default V(20m).
    type: str
  instance_types:
    description:
      - The types that may be bought, as names or patterns such as V(m5.*). By default all.
      - One that is burstable, has a part of a GPU, or has an accelerator that onboarding does not set up is bought only
        if its exact name is here.
      - One with a vGPU also needs an O(image) that has the cloud's GRID driver.
    type: list
    elements: str
  zones:
    description: The zones to buy in, as names or patterns. By default all that are enabled.
    type: list
    elements: str
  architectures:
    description:
      - Any of V(amd64) and V(arm64), for every pod. By default a pod that selects none gets those of the cluster's
        workers.
      - Those are the nodes that are no server and that autoscale did not buy; with none, the servers; else V(amd64).
    type: list
    elements: str
  avoid:
    description: What is out of stock, each as V(TYPE), V(TYPE@ZONE) or V(@ZONE). Patterns work.
    type: list
    elements: str
  spot:
    description: Buy spot machines, at their prices.
    type: bool
  image:
    description: The image, as M(accelfleet.core.cloud_node) takes it. Types that it cannot boot are left out.
    type: str
  root_disk:
    description: The disk of new machines, as M(accelfleet.core.cloud_node) takes it.
    type: str
  node_labels:
    description: The labels that new nodes will be given, as a mapping or as C(key=value) items.
    type: raw
  node_taints:
    description: The taints that new nodes will be given, as C(key=value:Effect) items.
    type: raw
  reserve:
    description: The C(cpu) and C(memory) that the kubelet of a new node will keep from pods. K3s keeps none.
    type: raw
  pods_per_node:
    description: The pod slots of a new node. By default V(110).
    type: str
  removable:
    description: The cloud nodes that may be offered for removal, as names or patterns. By default those that
      autoscale bought, or all if the cluster has no policy.
    type: list
    elements: str
  removable_selector:
    description: A label selector that a cloud node must also meet, by its device's labels and its Node's.
    type: str
  scale_down:
    description: With V(false), no node is offered for removal.
    type: bool
requirements:
  - highspy
  - kubernetes
"""
