---
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Set up the nodes with a GPU
  ansible.builtin.include_tasks: gpu_node.yml
  when: nvidia_toolkit_plan.kind is not none
