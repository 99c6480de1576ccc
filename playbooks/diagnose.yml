---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml
  vars:
    accelfleet_strict_roles: [diagnose]

- name: Gather what support needs
  hosts: k3s_servers,k3s_agents
  gather_facts: false
  become: true
  # Several clusters are read side by side only under this strategy.
  strategy: linear
  roles:
    - accelfleet.core.diagnose
