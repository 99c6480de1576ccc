---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml
  vars:
    accelfleet_strict_roles: [patch, rollout]

- name: Patch the nodes
  hosts: k3s_servers,k3s_agents
  gather_facts: false
  become: true
  # One batch follows another only if all hosts keep in step.
  strategy: linear
  roles:
    - accelfleet.core.patch
