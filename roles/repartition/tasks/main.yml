---
- name: Ask for the cluster
  accelfleet.core.internal.report_findings:
    findings:
      - check: config
        problem: repartition_cluster is not set
        remedy: Name the cluster, as in -e repartition_cluster=prod.
        code: invalid_input
  when: repartition_cluster is falsy

- name: Check the end state, lower the grants and plan
  accelfleet.core.internal.repartition_step:
    step: prepare
    cluster: "{{ repartition_cluster }}"
    demand: "{{ repartition_demand | default(omit, true) }}"
    node: "{{ repartition_node | default(omit, true) }}"
    cards: "{{ repartition_cards | default(omit, true) }}"
    src: "{{ repartition_src | default(omit, true) }}"
    entry: "{{ repartition_entry | default(omit, true) }}"
    nodes: "{{ omit if repartition_nodes in [none, ''] else repartition_nodes }}"
    plan_id: "{{ repartition_plan_id | default(omit, true) }}"
    envelopes: "{{ repartition_envelopes | default(omit, true) }}"
    quotas: "{{ repartition_quotas | default(omit, true) }}"
    override_reason: "{{ repartition_override_reason | default(omit, true) }}"
    batch_size: "{{ repartition_batch_size }}"
    drain: "{{ repartition_drain }}"
    drain_force: "{{ repartition_drain_force }}"
    search_seconds: "{{ repartition_search_seconds }}"
    variables: "{{ query('ansible.builtin.varnames', '^repartition_') }}"
  register: repartition_plan

- name: Publish the plan
  ansible.builtin.set_stats:
    data: >-
      {{ {'repartition_results': {'plan_id': repartition_plan.plan_id, 'batches': repartition_plan.batches,
                                  'pool': repartition_plan.pool}} | accelfleet.core.decide('published') }}
    aggregate: false

- name: The plan
  accelfleet.core.internal.show_lines:
    lines: "{{ repartition_plan.summary }}"

# In check mode no plan was saved, and the first step has checked the rest.
- name: Drain and repartition each batch of nodes, and then raise the grants
  ansible.builtin.import_tasks: apply.yml
  when: not ansible_check_mode
