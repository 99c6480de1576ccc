---
- name: Set up the agent
  ansible.builtin.import_tasks: node.yml
