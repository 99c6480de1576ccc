---
- name: Read the other installer's files
  accelfleet.core.internal.k3s_originals_info:
    role: "{{ site_role }}"
  register: k3s_originals
  no_log: true

- name: Let the node keep its name and its workloads  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    site_node_name: >-
      {{ k3s_node_name
         or {'originals': k3s_originals.originals, 'role': site_role} | accelfleet.core.decide('k3s_adopted_name')
         or site_node_name }}
    site_schedulable: "{{ k3s_schedulable in [none, ''] or k3s_schedulable | bool }}"
