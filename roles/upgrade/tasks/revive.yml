---
- name: Bring up a server whose binary is on trial
  block:
    - name: Start K3s on the binary that is in place
      accelfleet.core.internal.k3s_service:
        role: "{{ _site_role }}"
        data_dir: "{{ upgrade_k3s.data_dir }}"
        timeout: "{{ k3s_start_timeout }}"
        settle: "{{ k3s_settle_seconds }}"
  rescue:
    - name: Put the old binary back, if that is safe
      accelfleet.core.internal.k3s_binary:
        state: rolled_back
      register: upgrade_rolled_back

    - name: Give up if it is not
      accelfleet.core.internal.note:
        failure: "{{ ansible_failed_result }}"
        host:
          undo: {stuck: "{{ upgrade_rolled_back.stuck }}", snapshot: "{{ _site_step.snapshots[inventory_hostname] }}"}
      when: upgrade_rolled_back.before is none

    - name: Go on with the old binary
      when: upgrade_rolled_back.before is not none
      block:
        - name: Start K3s on the old binary
          accelfleet.core.internal.k3s_service:
            role: "{{ _site_role }}"
            data_dir: "{{ upgrade_k3s.data_dir }}"
            wait: false

        - name: Note that it is starting
          accelfleet.core.internal.note:
            host: {revived_on_old_binary: true}
