---
# Changes nothing. Reads each host once, and plans all together for the roles in preflight_roles.
- name: Know the roles' variables
  ansible.builtin.import_tasks: variables.yml

- name: Connect, and read the hosts
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: read.yml, public: true}
  vars:
    site_needs_server: "{{ 'k3s' in preflight_roles }}"

- name: Plan
  ansible.builtin.import_tasks: plan.yml
