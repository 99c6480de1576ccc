---
- name: Note that the host has its turn
  ansible.builtin.set_fact:
    upgrade_state: upgrading

- name: Show progress
  accelfleet.core.internal.show_lines:
    lines: ["==> {{ inventory_hostname }}: {{ upgrade_step.before }} to {{ upgrade_target }}"]

- name: Upgrade the node
  block:
    - name: Cordon and drain the node
      accelfleet.core.internal.upgrade_step:
        kubeconfig: "{{ upgrade_kubeconfig }}"
        step: hold
        node: "{{ upgrade_step.node }}"
        drain: "{{ upgrade_step.drain }}"
        may_evict: "{{ upgrade_may_evict }}"
        timeout: "{{ upgrade_drain_timeout }}"
      register: upgrade_held
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Switch the binary
      accelfleet.core.internal.k3s_binary:
        state: switched
        version: "{{ upgrade_target }}"
        before: "{{ upgrade_step.before }}"
        settings: "{{ upgrade_step.settings }}"
        reversible: "{{ upgrade_step.reversible }}"
        snapshot: "{{ upgrade_snapshot_path | default(omit, true) }}"

    - name: Restart K3s
      ansible.builtin.import_tasks: start.yml

    - name: Wait for the node and its accelerators, and let it go
      accelfleet.core.internal.upgrade_step:
        kubeconfig: "{{ upgrade_kubeconfig }}"
        step: release
        node: "{{ upgrade_step.node }}"
        version: "{{ upgrade_target }}"
        timeout: "{{ upgrade_ready_timeout }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Note the success
      ansible.builtin.set_fact:
        upgrade_state: upgraded
  rescue:
    - name: Put the node back
      ansible.builtin.import_tasks: undo.yml

- name: End the trial
  accelfleet.core.internal.k3s_binary:
    state: settled
  # The node is in service whatever happens here, and the next run removes what is left.
  failed_when: false
  when: upgrade_state in ['upgraded', 'put_back']
