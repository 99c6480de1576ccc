---
argument_specs:
  main:
    short_description: Roll a new MIG layout over a cluster
    description:
      - It plans and applies in one run, and publishes C(repartition_results). Check mode shows the plan and its id, and
        warns of what would stop the real run.
      - A misspelt variable stops it. Each can be text, as a survey gives it. Put one with spaces into a file or JSON,
        since C(-e key=value) ends at a space.
      - Envelopes and quotas that are not listed stay. They decide the plan only if there is no demand, no node and no
        plan saved for a node.
      - A drain that would leave Node Feature Discovery's master no node to run on is refused, since only that labels
        the new layout.
    options:
      repartition_cluster:
        description: The registered cluster. It is required.
        type: str
      repartition_demand:
        description:
          - The least that the pool is to have of each flavor, such as A100/1g.10gb=14, A100=2.
          - V(pending) asks for what the waiting pods need, within their projects' grants.
        type: raw
      repartition_node:
        description: One node to carve, in place of a demand.
        type: str
      repartition_cards:
        description: That node's cards, as mig_plan takes them.
        type: raw
      repartition_src:
        description: A mig-parted file, in place of the cards.
        type: path
      repartition_entry:
        description: The entry of that file or, with no file, of the GPU Operator's.
        type: str
      repartition_nodes:
        description: With no demand and no node, the nodes whose saved plans to apply. By default, all.
        type: raw
      repartition_plan_id:
        description: Refuse any other plan than this one.
        type: str
      repartition_envelopes:
        description: The envelopes to end with, each as the options of tenant_envelope.
        type: raw
      repartition_quotas:
        description: The quotas to end with, each as the options of project_quota.
        type: raw
      repartition_override_reason:
        description: Why the plan may take granted capacity.
        type: str
      repartition_batch_size:
        description: How many nodes are repartitioned at once.
        type: int
        default: 1
      repartition_drain:
        description: Whether to drain a node that has GPU pods. Else such a node stops the run before it begins.
        type: bool
        default: false
      repartition_drain_force:
        description: Whether a drain may evict pods that have no controller, or data in an emptyDir on disk.
        type: bool
        default: false
      repartition_drain_timeout:
        description: The seconds that a node's drain may take.
        type: int
        default: 600
      repartition_timeout:
        description: The seconds to wait for a node's new layout.
        type: int
        default: 900
      repartition_rollback:
        description: Whether a node that fails gets its previous layout back.
        type: bool
        default: true
      repartition_search_seconds:
        description: How long to search for the best plan.
        type: int
        default: 60
