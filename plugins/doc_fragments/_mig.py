from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  cluster:
    description: The registered cluster.
    type: str
    required: true
"""

    REQUEST = r"""
options:
  node:
    description: The node to plan, with O(cards), O(src) or O(entry). It need not be in the pool.
    type: str
  cards:
    description:
      - "A list of C({index, slices: {profile: count}}), C({index, placements: [{profile, start}]}) and
        C({index, whole: true}), or the same as YAML or JSON text. A card that is left out stays as it is."
      - An index is a number, a list, a range such as V(0-3), or V(all) for the cards that are not named.
      - Pinned slots are checked, but the GPU Operator applies only the counts.
    type: raw
  src:
    description: A mig-parted file, or the manifest of a ConfigMap that holds one.
    type: path
  entry:
    description:
      - The entry of O(src), if it has several. Without O(src), an entry that the GPU Operator has.
      - NVIDIA's default ConfigMap has V(all-balanced) and the like. The one that C(onboard) makes does not.
    type: str
  demand:
    description:
      - The least that the pool is to have of each flavor, as a mapping or as C(flavor=count,...).
      - Flavors that are not named may be used up, but for what is granted.
      - V(pending) asks for what the pods that wait need, within their projects' grants, beside what running pods hold.
      - For V(pending), a project's oldest pods count first. Borrowers never count, and pods outside projects only on a
        cluster that has no project.
    type: raw
  override_reason:
    description:
      - Why the plan may take capacity that is granted to tenants. It goes into the audit trail.
      - It covers only the shortfall of that moment.
    type: str
  search_seconds:
    description: How long to search for the best plan for O(demand).
    type: int
    default: 60
"""

    BATCH = r"""
options:
  nodes:
    description: The nodes whose saved plans are meant. By default, all that have one. An empty list means none.
    type: list
    elements: str
  plan_id:
    description: Take only the plans with this id, as M(accelfleet.core.mig_plan) returned it, and refuse any other.
    type: str
  followed_by:
    description: Nodes whose saved plans you will apply next. What they add counts when the grants are checked.
    type: list
    elements: str
  batch_size:
    description: How many nodes are repartitioned at once.
    type: int
    default: 1
"""
