---
- name: Check the inventory, if there is one
  ansible.builtin.import_playbook: parts/inventory.yml
  vars:
    accelfleet_inventory_is_optional: true
    accelfleet_strict_roles: [status]

- name: Judge the inventory's hosts and clusters
  hosts: "{{ 'k3s_servers,k3s_agents' if groups.k3s_servers | default([]) else '!all' }}"
  gather_facts: false
  become: true
  # Several clusters are read side by side only under this strategy.
  strategy: linear
  roles:
    - accelfleet.core.status

- name: Without hosts, judge the store's clusters
  # --limit would skip localhost, and the run would end in success without a look.
  hosts: >-
    {{ '!all' if groups.k3s_servers | default([]) else 'localhost' if ansible_limit is not defined
       else undef(hint='The inventory has no k3s_servers for --limit to choose from. Name clusters with status_clusters.') }}
  gather_facts: false
  tasks:
    - name: Judge them
      ansible.builtin.import_role: {name: accelfleet.core.status, tasks_from: registered}
