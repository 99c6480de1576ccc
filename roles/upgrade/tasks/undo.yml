---
- name: Keep the failure
  ansible.builtin.set_fact:
    upgrade_failure: "{{ {'result': ansible_failed_result} | accelfleet.core.decide('failure') }}"
    upgrade_undo: {untouched: "{{ upgrade_held is failed and upgrade_host.switching }}"}
    upgrade_undo_failure: {}

- name: Undo what can be undone
  when: not upgrade_undo.untouched | default(false)
  block:
    - name: Go back to the old binary
      when: upgrade_held is not failed
      block:
        - name: Put the old binary back, if that is safe
          accelfleet.core.internal.k3s_binary:
            state: rolled_back
          register: upgrade_rolled_back

        - name: Note whether it was
          ansible.builtin.set_fact:
            upgrade_undo: {before: "{{ upgrade_rolled_back.before }}", stuck: "{{ upgrade_rolled_back.stuck }}"}

        - name: Restart K3s
          ansible.builtin.import_tasks: start.yml
          when: upgrade_undo.before is truthy

    - name: Let the node go
      when: not upgrade_undo.stuck | default(false)
      block:
        - name: Put the cordon back as it was found
          accelfleet.core.internal.upgrade_step:
            kubeconfig: "{{ upgrade_kubeconfig }}"
            step: release
            node: "{{ upgrade_step.node }}"
            version: "{{ omit if upgrade_held is failed else upgrade_undo.before or upgrade_k3s.version }}"
            timeout: "{{ upgrade_ready_timeout }}"
          delegate_to: localhost
          vars:
            ansible_become: false
            ansible_connection: local
            ansible_python_interpreter: "{{ ansible_playbook_python }}"

        - name: Note that the node is back
          ansible.builtin.set_fact:
            upgrade_state: put_back
  rescue:
    - name: Keep that failure too
      ansible.builtin.set_fact:
        upgrade_undo_failure: "{{ {'result': ansible_failed_result} | accelfleet.core.decide('failure') }}"

- name: Say what became of the node
  ansible.builtin.set_fact:
    upgrade_failure: >-
      {{ {'failure': upgrade_failure, 'undo': upgrade_undo, 'undo_failure': upgrade_undo_failure,
          'snapshot': upgrade_snapshot_path} | accelfleet.core.decide('upgrade_sequel') }}
