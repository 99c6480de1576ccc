---
- name: Connect
  ansible.builtin.import_tasks: main.yml

- name: Gather facts
  ansible.builtin.import_tasks: facts.yml
