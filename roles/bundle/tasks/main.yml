---
# Else it would show only at the site, as something that the bundle lacks.
- name: Refuse a misspelt variable
  accelfleet.core.internal.report_findings:
    findings: >-
      {{ {'used': query('ansible.builtin.varnames', '^bundle_(?!of_)'),
          'known': lookup('ansible.builtin.file', role_path ~ '/defaults/main.yml') | from_yaml | list}
         | accelfleet.core.decide('misspelt') }}

- name: Know which K3s, packages, charts and plugins onboard would install
  ansible.builtin.import_role:
    name: accelfleet.core.preflight
    tasks_from: variables.yml

- name: Know which image verify would run
  ansible.builtin.import_role:
    name: accelfleet.core.verify
    tasks_from: variables.yml

- name: Ask the devices
  ansible.builtin.include_tasks: devices.yml
  when: bundle_gather | bool and bundle_ask_devices | bool and inventory_hostname != 'localhost'

- name: Gather the bundle on this machine, push its images, and sum up
  ansible.builtin.import_tasks: controller.yml
  run_once: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    # A module starts in the playbook's folder, which is inside the collection. The filter runs where the user is.
    bundle_folder: "{{ lookup('accelfleet.core.internal.answer', 'bundle_dest') | trim | expanduser | realpath }}"
