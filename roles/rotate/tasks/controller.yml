---
- name: "{{ rotate_titles[rotate_key_step.step] }}"
  accelfleet.core.internal.ssh_key_step:
    step: "{{ rotate_key_step.step }}"
    run_directory: "{{ site_run.path }}"
    hosts: "{{ rotate_key_step.hosts | default(omit) }}"
    host: "{{ inventory_hostname }}"
    ssh: "{{ rotate_key_step.ssh | default(omit) }}"
    older_than: "{{ rotate_key_step.older_than | default(omit) }}"
    without: "{{ rotate_request.without }}"
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  register: rotate_key
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    rotate_titles:
      survey: Find each host's SSH key
      begin: Make the next SSH keys
      prove: Log in with the new SSH key
      switch: Put the new SSH keys in their places
      check: See that the old SSH keys are refused
      finish: Record who has dropped the old SSH keys
