---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml
  vars:
    accelfleet_strict_roles: [addons, rollout]

- name: Onboard the devices
  hosts: k3s_servers,k3s_agents
  gather_facts: false
  become: true
  # Findings come before changes, and servers before agents, only under this strategy.
  strategy: linear
  roles:
    - accelfleet.core.onboard
