---
# Its playbooks gather them, so its users' extra arguments often use them.
- name: Gather Ansible's own facts
  ansible.builtin.setup:

- name: Translate the variables
  vars:
    k3s_their_names: >-
      {{ query('ansible.builtin.varnames', '^(' ~ {} | accelfleet.core.decide('k3s_ansible_names') | join('|') ~ ')$') }}
  ansible.builtin.set_fact:
    k3s_translated: >-
      {{ {'theirs': dict(k3s_their_names | zip(query('ansible.builtin.vars', *k3s_their_names))),
          'role': site_role,
          'server_addresses': site_servers + site_inventory.clusters[site_cluster].server_addresses,
          'ours': {'k3s_config': k3s_config, 'k3s_token': k3s_token, 'k3s_node_name': k3s_node_name,
                   'k3s_fixed_address': k3s_fixed_address, 'k3s_api_address': k3s_api_address,
                   'k3s_registries': k3s_registries, 'onboard_kubeconfig': onboard_kubeconfig | default(none)}}
         | accelfleet.core.decide('k3s_ansible') }}
  no_log: true

- name: Name those that are not honoured
  accelfleet.core.internal.report_findings:
    findings: "{{ k3s_translated.findings }}"

- name: Use the others
  ansible.builtin.set_fact:
    "{{ item }}": "{{ k3s_translated.variables[item] }}"  # noqa: var-naming
  loop: "{{ k3s_translated.variables | list }}"
  no_log: true

- name: Name the node and let servers run workloads, as k3s-ansible does  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    site_node_name: "{{ k3s_node_name or k3s_facts.k3s.config['node-name'] | default(k3s_facts.hostname | lower) }}"
    site_schedulable: "{{ k3s_schedulable in [none, ''] or k3s_schedulable | bool }}"
