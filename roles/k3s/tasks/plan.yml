---
# Changes nothing. Leaves k3s_plan, with its findings, on each host and on each server.
- name: Connect and gather facts
  ansible.builtin.include_role:
    name: accelfleet.core.site
    tasks_from: prepare.yml
  when: not site_has_facts | default(false)

- name: Read the servers that are outside the play
  ansible.builtin.include_role:
    name: accelfleet.core.site
    tasks_from: once_per_cluster.yml
  vars:
    site_work: {role: k3s, tasks: outside_server.yml}
  when: not site_server_in_play

- name: Plan the servers
  ansible.builtin.set_fact:
    k3s_plan: "{{ {'request': k3s_request, 'facts': k3s_facts, 'server': none} | accelfleet.core.decide('k3s_plan') }}"
  when: site_role == 'server'

- name: See who remains
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: roll_call.yml

- name: Plan the agents
  ansible.builtin.set_fact:
    k3s_plan: >-
      {{ {'request': k3s_request, 'facts': k3s_facts,
          'server': {'config': hostvars[site_server].k3s_plan.config, 'k3s': k3s_server_facts.k3s}}
         | accelfleet.core.decide('k3s_plan') }}
  when: site_role == 'agent'
