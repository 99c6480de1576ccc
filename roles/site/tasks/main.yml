---
- name: Connect to the site
  ansible.builtin.include_tasks: connect.yml
  when: not site_connected | default(false)
  run_once: true
