---
- name: Store the host keys of later first contacts
  ansible.builtin.import_tasks: host_keys_step.yml
  vars:
    site_key_step: record
    site_key_names: "{{ site_host_keys.unknown }}"

- name: Point no connection at the run's host keys or detours any more
  ansible.builtin.set_fact:
    ansible_ssh_common_args: "{{ hostvars[item].site_own_ssh_args if item in site_host_keys.names else site_detours[item].own }}"
  delegate_to: "{{ item | default(inventory_hostname) }}"
  delegate_facts: true
  loop: "{{ site_host_keys.names | combine(site_detours) | list }}"
  run_once: true

- name: Wipe the keys and close the tunnels
  accelfleet.core.internal.run_directory:
    wipe: "{{ site_run.path }}"
  run_once: true

- name: Note that the connection is closed
  ansible.builtin.set_fact:
    site_connected: false
  run_once: true
