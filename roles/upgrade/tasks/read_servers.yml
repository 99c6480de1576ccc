---
# The next task fails a server of this run that does not answer, and the plan refuses to go on without any other.
- name: Read the servers again
  accelfleet.core.internal.read_host:
  delegate_to: "{{ item }}"
  delegate_facts: true
  loop: "{{ _site_servers }}"
  failed_when: false

- name: Choose each cluster's server again
  accelfleet.core.internal.choose_servers:
  run_once: true
