---
# Once a run. The summary tells of a failure, which must not keep the clusters from their backups.
- name: Save the store
  accelfleet.core.internal.backup_store:
    host_store: "{{ item or omit }}"
    folder: "{{ backup_dir | expanduser | realpath if backup_dir else omit }}"
    label: "{{ backup_label | default('', true) }}"
    keep: "{{ [backup_keep | int, 0] | max }}"
    run_directory: "{{ site_run.path }}"
    key_file: "{{ backup_key_file | expanduser | realpath if backup_key_file else omit }}"
    recipients: "{{ backup_recipients | default(omit, true) }}"
  loop: "{{ (site_inventory.stores or [accelfleet_store | default('', true)]) if backup_snapshot | bool else [] }}"
  loop_control:
    label: "{{ item or 'the default one' }}"
  register: backup_saved
  failed_when: false
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
