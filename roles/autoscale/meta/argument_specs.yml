---
argument_specs:
  main:
    short_description: Buy and give back cloud nodes by what pods ask for
    description:
      - The first step of the autoscale playbook, which also onboards and verifies the new machines. They are named
        CLUSTER-auto- and six characters. A setting that is given is stored in the cluster's policy. An empty one
        keeps the policy's, which only M(accelfleet.core.autoscale_policy) clears.
      - New nodes are planned with C(k3s_node_labels), C(k3s_node_taints), and the C(node-label) and C(node-taint) of
        C(k3s_config), from the extra variables and the groups C(all), C(workers), C(k3s_agents), C(site_PROVIDER),
        C(platform_PLATFORM) and C(zone_ZONE). Under AWX they get nothing from the inventory source's C(compose),
        C(groups) or C(keyed_groups).
      - It publishes C(autoscale_results). That has the C(cluster), whether it was C(busy) with another run, what was
        C(planned), C(bought), C(joined), C(not_joined) and C(removed), and all C(machines), each with its
        C(hourly_cost) and the C(code) and C(reason) why it stays. It also has C(unclaimed) machines, the cloud's
        C(quotas) that refused one, C(paused_seconds), and the C(unschedulable) pods counted by cause.
    options:
      autoscale_cluster:
        description: The registered cluster. By default the inventory's only one.
        type: str
      autoscale_provider:
        description: The profile to buy from.
        type: str
      autoscale_max_nodes:
        description: The most cloud nodes in all.
        type: str
      autoscale_max_vcpus:
        description: The most vCPUs of cloud nodes in all.
        type: str
      autoscale_max_hourly_cost:
        description: The most that the cloud nodes may cost an hour in all.
        type: str
      autoscale_min_age:
        description: How long a new node stays at least.
        type: str
      autoscale_headroom:
        description:
          - Room to keep free. Ansible splits C(-e) at spaces, so write it as V(units=2,cpu=1,memory=2Gi).
        type: raw
      autoscale_spot:
        description: Whether to buy spot machines.
        type: raw
      autoscale_drain_timeout:
        description:
          - How long a node's pods get to leave.
          - If the drain fails, the node goes back to work.
        type: str
        default: 5m
      autoscale_resume:
        description: Whether to end the pause in buying that follows a failure to join.
        type: bool
        default: false
