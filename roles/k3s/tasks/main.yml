---
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Refuse a plan with faults
  accelfleet.core.internal.report_findings:
    findings: "{{ k3s_plan.findings }}"
  when: k3s_plan.findings | length > 0

- name: Get the release
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: once_per_cluster.yml
  vars:
    site_work: {role: k3s, tasks: release.yml}

- name: Note the release
  ansible.builtin.set_fact:
    k3s_cluster_version: >-
      {{ hostvars[site_leader].k3s_found_release.version | default(hostvars[site_server].k3s_plan.version) }}
    k3s_binaries: "{{ hostvars[site_leader].k3s_found_release.binaries | default({}) }}"

- name: Put the servers in order
  vars:
    k3s_present: "{{ site_servers | select('in', site_remaining[site_cluster]) | list }}"
  ansible.builtin.set_fact:
    k3s_had_turn: false
    k3s_turns: >-
      {{ {'states': site_server_states, 'lead': site_server,
          'node_names': dict(k3s_present | zip(k3s_present | map('extract', hostvars, 'site_node_name')))}
         | accelfleet.core.decide('k3s_turns') }}
  when: site_role == 'server'

# Every server includes every turn, or Ansible would not keep them in order.
- name: Set up the servers, one at a time
  ansible.builtin.include_tasks: server_turn.yml
  loop: "{{ range(site_inventory.clusters.values() | map(attribute='servers') | map('length') | max) | list }}"
  loop_control:
    loop_var: k3s_turn
  when: site_role == 'server'

- name: Get what agents need from their server
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: once_per_cluster.yml
  vars:
    site_work: {role: k3s, tasks: join_files.yml}

- name: Note what the server gave
  ansible.builtin.set_fact:
    k3s_from_server: "{{ hostvars[site_leader].k3s_server_files }}"
    k3s_namesake: "{{ hostvars[site_leader].k3s_namesakes[site_node_name] | default(none) }}"

- name: Set up the agents
  ansible.builtin.include_tasks: node.yml
  when: site_role == 'agent'

- name: Set labels and taints
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: once_per_cluster.yml
  vars:
    site_work: {role: k3s, tasks: nodes.yml}

- name: Explain a node that is not Ready
  ansible.builtin.include_tasks: not_ready.yml
  when:
    - not ansible_check_mode
    - site_node_name in hostvars[site_leader].k3s_nodes.not_ready

- name: Note that the facts are out of date
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: forget_facts.yml
