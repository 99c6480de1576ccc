---
- name: Let the node go
  block:
    - name: Wait for the node if it was restarted, and put its cordon back as it was found
      accelfleet.core.internal.upgrade_step:
        kubeconfig: "{{ _site_kubeconfig }}"
        step: release
        node: "{{ upgrade_node.node }}"
        version: "{{ _site_host_notes.awaited_version | default(omit) }}"
        timeout: "{{ upgrade_ready_timeout }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Note that the node is back
      accelfleet.core.internal.note:
        host: {to_put_back: false}

    - name: End the trial
      ansible.builtin.import_tasks: settle.yml
  rescue:
    - name: Give up
      ansible.builtin.import_tasks: give_up.yml
