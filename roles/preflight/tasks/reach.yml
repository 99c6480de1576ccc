---
- name: Try to reach the server
  accelfleet.core.internal.server_reach_info:
    address: "{{ _site_step.of[inventory_hostname].address }}"
    ports: "{{ _site_step.of[inventory_hostname].ports }}"
  register: preflight_reach

- name: Note the answers
  accelfleet.core.internal.note:
    host: {answers: "{{ preflight_reach.answers }}"}
