---
- name: Go by the names that the devices give their Nodes
  accelfleet.core.internal.note:
    cluster:
      request: >-
        {{ {'names': remove_nodes_names, 'cluster': _site_cluster, 'hosts': remove_nodes_inventory.members,
            'play': ansible_play_hosts, 'states': _site_k3s_states} | accelfleet.core.decide('removal_resolved') }}

- name: Choose a server that stays
  accelfleet.core.internal.choose_servers:
    avoid: "{{ _site_notes.request.leaving }}"
    keep_unread: true

- name: Check the servers and the devices
  accelfleet.core.internal.report_findings:
    findings: >-
      {{ {'cluster': _site_outcome, 'states': _site_k3s_states, 'force': remove_nodes_force | bool}
         | accelfleet.core.decide('removal_findings') }}

- name: Reach the API
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: api.yml}

- name: Check the cluster, hold the nodes and take them out of the pool
  ansible.builtin.import_tasks: step.yml
  vars:
    remove_nodes_step: begin

- name: Plan the steps
  accelfleet.core.internal.note:
    cluster: {plan: "{{ remove_nodes_stepped.plan }}"}
    steps: >-
      {{ {'request': _site_notes.request, 'plan': remove_nodes_stepped.plan, 'check_mode': ansible_check_mode}
         | accelfleet.core.decide('removal_steps') }}
