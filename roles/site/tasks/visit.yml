---
- name: Read the hosts outside the play
  accelfleet.core.internal.read_host:
  delegate_to: "{{ item | default(inventory_hostname) }}"
  delegate_facts: true
  loop: "{{ site_visited }}"
  run_once: true

- name: Store the host keys of first contacts
  ansible.builtin.import_tasks: host_keys_step.yml
  vars:
    site_key_step: record
    site_key_names: "{{ site_host_keys.unknown }}"
