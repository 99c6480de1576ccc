---
- name: Bring the node back into service
  block:
    - name: Wait for the node and its accelerators, and let it go
      accelfleet.core.internal.upgrade_step:
        kubeconfig: "{{ _site_kubeconfig }}"
        step: release
        node: "{{ upgrade_node.node }}"
        version: "{{ _site_notes.version }}"
        timeout: "{{ upgrade_ready_timeout }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Note the success
      accelfleet.core.internal.note:
        host: {upgraded: true}

    - name: End the trial
      ansible.builtin.import_tasks: settle.yml
  rescue:
    - name: Roll back
      ansible.builtin.import_tasks: roll_back.yml
