---
- name: Check the inventory
  ansible.builtin.import_playbook: parts/inventory.yml
  vars:
    accelfleet_strict_roles: [addons, rollout]

- name: Bring the add-ons to the clusters
  hosts: k3s_servers,k3s_agents
  gather_facts: false
  become: true
  # Several clusters are changed side by side only under this strategy.
  strategy: linear
  tasks:
    - name: Run the role
      ansible.builtin.import_role:
        name: accelfleet.core.addons
        # It checks the variables itself. Ansible would work them out on agents too, which lack a site's own values.
        rolespec_validate: false
