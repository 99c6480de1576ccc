---
- name: Take a snapshot
  ansible.builtin.import_role: {name: accelfleet.core.backup, tasks_from: snapshot.yml}
  vars:
    backup_label: before-upgrade

- name: Note its path
  accelfleet.core.internal.note:
    cluster: {snapshot: "{{ backup_taken.path }}"}
  when: not ansible_check_mode
