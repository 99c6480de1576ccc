---
# Our playbooks gather none, and a variable may use them.
- name: Gather Ansible's own facts
  ansible.builtin.setup:
