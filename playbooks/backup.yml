---
- name: Check the inventory, if there is one
  ansible.builtin.import_playbook: parts/inventory.yml
  vars:
    # One that was given and has no cluster is a mistake, which must not pass for a backup.
    accelfleet_inventory_is_optional: "{{ ansible_inventory_sources is subset(['/etc/ansible/hosts']) }}"

- name: Back up the clusters
  hosts: "{{ 'k3s_servers,k3s_agents' if groups.k3s_servers | default([]) else '!all' }}"
  gather_facts: false
  become: true
  # Servers take turns, and come before agents, only if all hosts keep in step.
  strategy: linear
  roles:
    - accelfleet.core.backup

- name: Without an inventory, back up the store
  # --limit would skip localhost, and the run would end in success without a backup.
  hosts: >-
    {{ '!all' if groups.k3s_servers | default([]) else 'localhost' if ansible_limit is not defined
       else undef(hint='The inventory has no k3s_servers for --limit to choose from.') }}
  gather_facts: false
  tasks:
    - name: Back it up
      ansible.builtin.import_role: {name: accelfleet.core.backup, tasks_from: store_only}
