---
argument_specs:
  main:
    short_description: Take nodes out of a running cluster, and uninstall K3s from them
    options:
      remove_nodes_names:
        description: Hosts of the inventory, or Nodes that it no longer has, as a list or separated by commas. It is required.
        type: raw
      remove_nodes_cluster:
        description: Their cluster, where the names leave that open.
        type: str
      remove_nodes_override_reason:
        description: Why the removal may take granted capacity. It goes into the audit trail.
        type: str
      remove_nodes_force:
        description: >-
          Go on although local volumes, data in an emptyDir or a hostPath, or pods with no controller would be lost,
          a device that is cut off may still run a pod with state, or a device belongs to another cluster.
          It never overrides a disruption budget, the quorum or another operation's hold.
        type: bool
        default: false
      remove_nodes_drain_timeout:
        description: The seconds that each node's drain may take.
        type: int
        default: 600
      remove_nodes_keep_driver:
        description: Whether an NVIDIA driver that onboarding installed stays, with its repository and holds.
        type: bool
        default: false
