---
# For a cluster's leader, once all is staged.
- name: See who is missing
  ansible.builtin.import_tasks: everyone.yml

- name: Take a snapshot
  ansible.builtin.include_role:
    name: accelfleet.core.backup
    tasks_from: snapshot.yml
  vars:
    backup_label: before-upgrade
  when: upgrade_plan.takes_snapshot

- name: Note its path
  ansible.builtin.set_fact:
    upgrade_snapshot_path: "{{ backup_taken.path }}"
  when: upgrade_plan.takes_snapshot and not ansible_check_mode

# After the snapshot, so that a cluster that is restored from it knows of no upgrade.
- name: Note in the cluster that the upgrade has begun
  accelfleet.core.internal.upgrade_step:
    kubeconfig: "{{ upgrade_kubeconfig }}"
    step: begin
    version: "{{ upgrade_plan.target }}"
    snapshot: "{{ upgrade_snapshot_path | default(omit, true) }}"
  when: upgrade_plan.steps | length > 0
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
