---
- name: List the inventory's hosts
  accelfleet.core.internal.inventory_check:
    list_members: true
  register: remove_nodes_inventory

- name: Read the request
  ansible.builtin.set_fact:
    remove_nodes_request: >-
      {{ {'names': remove_nodes_names, 'cluster': remove_nodes_cluster, 'hosts': remove_nodes_inventory.members,
          'play': ansible_play_hosts} | accelfleet.core.decide('removal_request') }}

- name: Refuse a request with faults
  accelfleet.core.internal.report_findings:
    findings: "{{ remove_nodes_request.findings }}"
