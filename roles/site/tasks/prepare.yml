---
- name: Connect, and read the hosts
  ansible.builtin.import_tasks: read.yml

- name: Fail the hosts that could not be read
  ansible.builtin.import_tasks: verdict.yml
