---
- name: Note in the cluster that the upgrade has begun
  accelfleet.core.internal.upgrade_step:
    kubeconfig: "{{ _site_kubeconfig }}"
    step: begin
    version: "{{ _site_notes.version }}"
    snapshot: "{{ _site_notes.snapshot | default(omit, true) }}"
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note that every host is ready for its turn
  accelfleet.core.internal.note:
    cluster: {begun: true}
