---
- name: Wipe the keys and close the tunnels
  accelfleet.core.run_directory:
    wipe: "{{ site_run.path }}"
  run_once: true

- name: Note that the connection is closed
  ansible.builtin.set_fact:
    site_connected: false
    site_has_facts: false
