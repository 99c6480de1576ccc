---
# Changes nothing. Leaves nvidia_toolkit_plan, with its findings.
- name: Connect
  ansible.builtin.import_role:
    name: accelfleet.core.site

- name: Gather facts
  ansible.builtin.include_role:
    name: accelfleet.core.site
    tasks_from: facts.yml
  when: not site_has_facts
