---
- name: Check the confirmation, before any key is written or any device is asked
  ansible.builtin.import_tasks: request.yml
  run_once: true

- name: Read the devices
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: read.yml, public: true}
  vars:
    site_keep_unread: true

- name: Reset the clusters
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: rollout.yml}
  vars:
    site_steps:
      # First, since only the devices can show which cluster this is.
      - {tasks: reset/forget, name: Removing the kubeconfig and the store's record, hosts: leader, plans: true}
      - {tasks: network/remove, name: Removing tunnels and routes}
      - {tasks: reset/uninstall, name: Uninstalling K3s}

- name: Cut the sites behind NAT off
  ansible.builtin.include_tasks: unlink.yml
  when: site_inventory.relays | length > 0
  run_once: "{{ site_inventory.relays | default([]) | length == 0 }}"

- name: Sum up
  ansible.builtin.set_fact:
    reset_summary: >-
      {{ {'clusters': _site_outcomes, 'gateways': reset_request.gateways, 'check_mode': ansible_check_mode}
         | accelfleet.core.decide('reset_summary') }}
  run_once: true

- name: Publish the outcomes
  ansible.builtin.set_stats:
    data: "{{ {'reset_clusters': reset_summary.clusters} | accelfleet.core.decide('published') }}"
    aggregate: false
  run_once: true

- name: Disconnect, show the summary, and fail the hosts that were not reset
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: finish.yml}
  vars:
    site_summary: "{{ reset_summary.lines }}"
    _site_failures: "{{ reset_summary.failures }}"
    site_verdict: not reset
