---
- name: Set up the server
  ansible.builtin.import_tasks: node.yml
