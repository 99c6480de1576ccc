---
- name: Wait for the nodes
  accelfleet.core.internal.restore_nodes:
    kubeconfig: "{{ _site_kubeconfig }}"
    step: wait
    nodes: "{{ restore_awaited }}"
    timeout: "{{ restore_timeout }}"
  register: restore_waited
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note those that are not back
  accelfleet.core.internal.note:
    cluster: {nodes: "{{ restore_waited.known }}"}
    hosts: "{{ {'plan': restore_plan, 'reasons': restore_waited.not_back} | accelfleet.core.decide('restore_not_back') }}"
