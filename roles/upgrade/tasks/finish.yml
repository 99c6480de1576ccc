---
# For a cluster's leader, also after a failure. The cluster works without either step, so neither fails a host.
- name: Remove the cluster's note if every node is there
  accelfleet.core.internal.upgrade_step:
    kubeconfig: "{{ upgrade_kubeconfig }}"
    step: end
  failed_when: false
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Discover the cluster, if the store has it
  accelfleet.core.internal.upgrade_record:
    kubeconfig: "{{ upgrade_kubeconfig }}"
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  register: upgrade_recorded
  failed_when: false
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note a store that is left behind
  ansible.builtin.set_fact:
    upgrade_notes: ["The store was not brought up to date. {{ upgrade_recorded.msg }}"]
  when: upgrade_recorded.cluster is not defined
