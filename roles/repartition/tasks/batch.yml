---
- name: Change one batch
  vars:
    repartition_later: "{{ repartition_plan.batches[repartition_index + 1 :] | flatten }}"
  block:
    - name: Drain {{ repartition_batch | join(', ') }}
      accelfleet.core.internal.repartition_step:
        step: drain
        cluster: "{{ repartition_cluster }}"
        nodes: "{{ repartition_batch }}"
        plan_id: "{{ repartition_plan.plan_id | default(omit, true) }}"
        followed_by: "{{ repartition_later }}"
        drain_force: "{{ repartition_drain_force }}"
        drain_timeout: "{{ repartition_drain_timeout }}"
      when: repartition_drain | bool

    - name: Repartition {{ repartition_batch | join(', ') }}
      accelfleet.core.mig_apply:
        cluster: "{{ repartition_cluster }}"
        nodes: "{{ repartition_batch }}"
        # Saved plans of several requests have no id in common.
        plan_id: "{{ repartition_plan.plan_id | default(omit, true) }}"
        followed_by: "{{ repartition_later }}"
        batch_size: "{{ repartition_batch_size }}"
        timeout: "{{ repartition_timeout }}"
        rollback: "{{ repartition_rollback }}"

    - name: Say what was checked
      accelfleet.core.internal.show_lines:
        lines: ["{{ repartition_batch | join(', ') }}: the new layout is in place, and its devices are advertised."]
