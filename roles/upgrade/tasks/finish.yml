---
# The cluster works without this, so the summary tells of a failure here and no host fails.
- name: Remove the cluster's note if every node is there, and discover it if the store has it
  accelfleet.core.internal.upgrade_finish:
    kubeconfig: "{{ _site_kubeconfig }}"
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  register: upgrade_finished
  failed_when: false
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note how it went
  accelfleet.core.internal.note:
    cluster: {not_recorded: "{{ upgrade_finished.msg | default('') }}"}
