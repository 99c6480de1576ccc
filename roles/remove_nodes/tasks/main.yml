---
- name: Check the request, before any key is written or any device is asked
  ansible.builtin.import_tasks: request.yml
  run_once: true

- name: Read the devices that go, and their servers
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: read.yml, public: true}
  vars:
    site_involved: "{{ remove_nodes_request.involved }}"
    site_keep_unread: true

- name: Remove the nodes
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: rollout.yml}
  vars:
    site_steps:
      - {tasks: remove_nodes/begin, name: "Checking, holding the nodes and taking them out of the pool", hosts: leader, plans: true}
      - {tasks: remove_nodes/repoint, name: Pointing the store at a server that stays}
      # These four for the agents together, and then for each server.
      - {tasks: remove_nodes/drain, name: Draining}
      - {tasks: remove_nodes/retire, name: Keeping K3s from starting again}
      - {tasks: remove_nodes/stop, name: Stopping K3s and its pods}
      - {tasks: remove_nodes/delete, name: Deleting the Nodes}
      - {tasks: remove_nodes/discover, name: Discovering the cluster again}
      - {tasks: network/remove, name: Removing tunnels and routes}
      - {tasks: remove_nodes/uninstall, name: Uninstalling K3s}

- name: Sum up
  ansible.builtin.set_fact:
    remove_nodes_summary: >-
      {{ {'request': remove_nodes_request, 'cluster': _site_outcomes | first, 'check_mode': ansible_check_mode}
         | accelfleet.core.decide('removal_summary') }}
  run_once: true

- name: Publish the outcomes
  ansible.builtin.set_stats:
    data: "{{ {'remove_nodes_results': remove_nodes_summary.nodes} | accelfleet.core.decide('published') }}"
    aggregate: false
  run_once: true

- name: Disconnect, show the summary, and fail where the removal did
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: finish.yml}
  vars:
    site_summary: "{{ remove_nodes_summary.lines }}"
    site_verdict: not removed

# Such a device is often re-imaged before it comes back. Last, since disconnecting stores the keys of first contacts.
- name: Forget the host keys of the devices that have left
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: host_keys_step.yml}
  vars:
    site_key_step: forget
    site_key_names: >-
      {{ remove_nodes_summary.gone | select('in', site_host_keys.names) | map('extract', site_host_keys.names) | select | list }}
