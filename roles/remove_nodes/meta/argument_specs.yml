---
argument_specs:
  main:
    short_description: Take nodes out of a running cluster, and uninstall K3s from them
    description:
      - >-
        Holds all the nodes, takes them and their MIG plans out of the serving pool, drains them, stops K3s, and deletes
        their Nodes. Agents go together, and servers one by one, the dead first. A failure up to there stops the run.
        The cluster is then discovered again, and each device is cleaned as by the role reset. A node that is onboarded
        again is not put back in the pool.
      - >-
        If the store reaches an onboarded cluster through a removed server, it moves to one that stays. For a cluster
        that you registered yourself, the summary says if you need to change its address.
      - >-
        B(A refusal's code) is C(refused) for the last server or the quorum, C(unreachable) if no server that stays is
        healthy, C(takes_granted_capacity), C(node_busy) for a hold or a loss, or C(conflict) for a device of another
        cluster or installer.
      - >-
        B(Results) are published as C(remove_nodes_results). Each Node has its C(host), C(was_node), what was C(kept),
        and its C(device): C(cleaned), C(clean), C(unreachable), C(failed) or C(unknown).
    options:
      remove_nodes_names:
        description: >-
          Hosts of the inventory, or Nodes that it no longer has, as a list or separated by commas. It is required. It
          takes up to 1,000, of one cluster. A name that is neither gets a warning.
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
