---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml
  vars:
    accelfleet_strict_roles: [rotate, rollout]

- name: Rotate the secrets
  hosts: k3s_servers,k3s_agents
  gather_facts: false
  become: true
  # Servers take turns, and come before agents, only if all hosts keep in step.
  strategy: linear
  roles:
    - accelfleet.core.rotate
