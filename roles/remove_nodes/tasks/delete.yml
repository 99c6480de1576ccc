---
- name: Delete the Nodes
  ansible.builtin.import_tasks: step.yml
  vars:
    remove_nodes_step: delete
