---
# Changes nothing. Leaves nvidia_toolkit_plan, with its findings.
- name: Connect and gather facts
  ansible.builtin.include_role:
    name: accelfleet.core.site
    tasks_from: prepare.yml
  when: not site_has_facts | default(false)
