---
# Fails nobody, and leaves reset_result or reset_failure. reset_keep_network spares what other devices are reached by.
- name: Clean the device
  block:
    # A host that stops answering leaves the play without a rescue.
    - name: Note that the work has begun
      ansible.builtin.set_fact:
        reset_failure: {msg: The connection was lost on the way. Run again., code: unreachable}

    - name: Remove the tunnel and routing
      ansible.builtin.include_role:
        name: accelfleet.core.network
        tasks_from: remove.yml
      when: not reset_keep_network

    - name: Uninstall K3s and the packages
      accelfleet.core.internal.k3s_uninstall:
        pod_ranges: >-
          {{ {'states': site_server_states, 'config': k3s_config | default(none)} | accelfleet.core.decide('reset_pod_ranges') }}
        keep_driver: "{{ reset_keep_driver }}"
        keep_network: "{{ reset_keep_network }}"
      register: reset_uninstalled

    - name: Note the success
      ansible.builtin.set_fact:
        reset_result: {removed: "{{ reset_uninstalled.removed }}", kept: "{{ reset_uninstalled.kept }}"}
        reset_failure: {}
  rescue:
    - name: Keep the failure for the summary
      ansible.builtin.set_fact:
        reset_failure: "{{ {'result': ansible_failed_result} | accelfleet.core.decide('failure') }}"
