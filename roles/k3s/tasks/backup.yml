---
- name: Take a backup
  ansible.builtin.import_role: {name: accelfleet.core.backup, tasks_from: snapshot.yml}
  vars:
    backup_label: "{{ _site_step.label }}"

- name: Note its path
  accelfleet.core.internal.note:
    cluster: {backup: "{{ backup_taken.path }}"}
  when: not ansible_check_mode
