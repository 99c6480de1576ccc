---
# Under AWX, which has turned the check off. Every ssh to these hosts then checks against the store's keys.
- name: Read the host keys from the store
  ansible.builtin.import_tasks: host_keys_step.yml
  vars:
    site_key_step: begin
    site_key_names: "{{ {'value': site_forgotten | default(none)} | accelfleet.core.decide('items') }}"
    site_key_logins: "{{ dict(site_logins | zip(site_commands | zip(site_arguments) | map('list'))) }}"
    site_variables: "{{ site_logins | map('extract', hostvars) | list }}"
    site_commands: "{{ site_variables | map('accelfleet.core.ssh_command', checks_host_keys=true) | list }}"
    site_arguments: "{{ site_variables | map('accelfleet.core.ssh_command', only_common_args=true) | list }}"

- name: Point each connection at the keys
  ansible.builtin.set_fact:
    site_own_ssh_args: >-
      {{ hostvars[item].site_own_ssh_args if item in site_host_keys.names
         else hostvars[item] | accelfleet.core.ssh_command(only_common_args=true) }}
    ansible_ssh_common_args: "{{ site_stepped.common_args[item] }}"
    ansible_ssh_host_key_checking: true
  delegate_to: "{{ item }}"
  delegate_facts: true
  loop: "{{ site_stepped.common_args | list }}"
  run_once: true

- name: Keep the names of the keys
  ansible.builtin.set_fact:
    site_host_keys:
      names: "{{ site_host_keys.names | combine(site_stepped.names) }}"
      unknown: "{{ site_host_keys.unknown | union(site_stepped.unknown) }}"
  run_once: true
