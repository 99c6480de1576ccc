---
- name: Carry the plan out
  block:
    - name: Forget an earlier outcome
      ansible.builtin.set_fact:
        repartition_done: false

    - name: Roll over the nodes
      ansible.builtin.include_tasks: batch.yml
      loop: "{{ repartition_plan.batches }}"
      loop_control:
        loop_var: repartition_batch
        index_var: repartition_index

    - name: Raise the grants
      accelfleet.core.internal.repartition_step:
        step: finish
        cluster: "{{ repartition_cluster }}"
        envelopes: "{{ repartition_envelopes | default(omit, true) }}"
        quotas: "{{ repartition_quotas | default(omit, true) }}"
      when: repartition_plan.changes_grants

    - name: Note the success
      ansible.builtin.set_fact:
        repartition_done: true
  always:
    - name: Say what stays lowered
      accelfleet.core.internal.show_lines:
        lines: "{{ repartition_plan.if_stopped }}"
      when: repartition_plan.changes_grants and not repartition_done
