---
- name: "Host keys: {{ site_key_step }}"
  accelfleet.core.internal.host_keys_step:
    step: "{{ site_key_step }}"
    path: "{{ site_run.path }}/known_hosts"
    logins: "{{ site_key_logins | default({}) }}"
    names: "{{ site_key_names }}"
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  register: site_stepped
  when: site_key_step == 'begin' or site_key_names | length > 0
  run_once: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
