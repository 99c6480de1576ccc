---
- name: Get ready to log in
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: logins.yml}
  vars:
    site_logins: "{{ preflight_planned.visit }}"
    site_routes: "{{ preflight_planned.routes }}"

- name: Read them
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: visit.yml}
  vars:
    site_visited: "{{ preflight_planned.visit }}"
