---
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Refuse a plan with faults
  accelfleet.core.report_findings:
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

- name: Set up the servers
  ansible.builtin.include_tasks: node.yml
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
