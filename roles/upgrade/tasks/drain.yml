---
- name: Take the node out of service
  block:
    - name: Cordon and drain the node
      accelfleet.core.internal.upgrade_step:
        kubeconfig: "{{ _site_kubeconfig }}"
        step: hold
        node: "{{ upgrade_node.node }}"
        drain: "{{ upgrade_node.drain }}"
        may_evict: "{{ upgrade_node.may_evict }}"
        timeout: "{{ upgrade_drain_timeout }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
  rescue:
    - name: Keep the failure, and have the node let go unless its binary is on trial
      accelfleet.core.internal.note:
        failure: "{{ ansible_failed_result }}"
        host:
          undo: {on_trial: "{{ upgrade_node.on_trial }}"}
          to_put_back: "{{ not upgrade_node.on_trial }}"
