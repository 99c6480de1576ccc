---
- name: Connect and gather facts
  ansible.builtin.include_role:
    name: accelfleet.core.site
    tasks_from: prepare.yml
  when: not site_connected | default(false) or ansible_facts.accelfleet_node is not defined

- name: Note what each node should advertise
  vars:
    gpu_operator_found: >-
      {{ {'facts': ansible_facts.accelfleet_node,
          'enabled': site_schedulable and nvidia_toolkit_enabled | default(true) | bool}
         | accelfleet.core.decide('gpu_node') }}
  ansible.builtin.set_fact:
    gpu_operator_node: >-
      {{ gpu_operator_found | combine({
           'name': site_node_name,
           'labels': gpu_operator_labels.get(gpu_operator_found.kind, {}),
           'namespace': gpu_operator_charts[gpu_operator_found.kind].name if gpu_operator_found.kind else none}) }}

- name: Install the charts
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: once_per_cluster.yml
  vars:
    site_work: {role: gpu_operator, tasks: cluster.yml}

- name: Note what each node advertises
  ansible.builtin.set_fact:
    gpu_operator_state: "{{ hostvars[site_leader].gpu_operator_ready.nodes[site_node_name] | default({}) }}"

- name: Fail a node that does not advertise its GPUs
  accelfleet.core.internal.report_findings:
    findings:
      - check: gpus
        problem: "{{ gpu_operator_state.problem }}"
        remedy: Mend that and run again, or raise gpu_operator_timeout if images are still being pulled.
        code: timeout
        blocking: "{{ not ansible_check_mode }}"
  when: gpu_operator_state.problem | default(none) is not none and (not ansible_check_mode or ansible_facts.accelfleet_node.k3s.joined)
