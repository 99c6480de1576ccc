---
- name: Write the key files
  accelfleet.core.ssh_key_files:
    routes: "{{ site_routes }}"
    dest: "{{ site_run.path }}"
  register: site_keys
  run_once: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Point each connection at its key
  ansible.builtin.set_fact:
    ansible_ssh_common_args: "{{ item.value.common_args }}"
    ansible_ssh_private_key_file: "{{ item.value.private_key_file | default(omit, true) }}"
  delegate_to: "{{ item.key }}"
  delegate_facts: true
  loop: "{{ site_keys.connections | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
  run_once: true
