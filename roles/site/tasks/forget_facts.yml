---
- name: Note that the facts are out of date
  ansible.builtin.set_fact:
    site_has_facts: false
