---
- name: Check and plan all hosts
  accelfleet.core.internal.onboard_plan:
    roles: "{{ preflight_roles }}"
  register: preflight_planned
  run_once: true

- name: Ask for what the plan lacks
  ansible.builtin.include_tasks: ask.yml
  when: preflight_planned.asks
  run_once: "{{ not preflight_planned.asks | default(false) }}"
