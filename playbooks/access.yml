---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml
  vars:
    accelfleet_strict_roles: [access]

- name: Give or revoke access
  hosts: k3s_servers,k3s_agents
  gather_facts: false
  become: true
  # Several clusters are served side by side only under this strategy.
  strategy: linear
  roles:
    - accelfleet.core.access
