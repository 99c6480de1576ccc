---
# Waits for nothing, since the other sites may just have waited out a timeout for this node.
- name: Keep the failure
  accelfleet.core.internal.note:
    failure: "{{ ansible_failed_result }}"
    host: {undo: {}, to_put_back: true}

- name: Go back to the old binary
  block:
    - name: Put the old binary back, if that is safe
      accelfleet.core.internal.k3s_binary:
        state: rolled_back
      register: upgrade_rolled_back

    - name: Start K3s on the old binary
      accelfleet.core.internal.k3s_service:
        role: "{{ _site_role }}"
        data_dir: "{{ upgrade_k3s.data_dir }}"
        wait: false
      when: upgrade_rolled_back.before is not none

    - name: Note what is left to do
      accelfleet.core.internal.note:
        host:
          undo: {before: "{{ upgrade_rolled_back.before }}", stuck: "{{ upgrade_rolled_back.stuck }}"}
          rolled_back: "{{ upgrade_rolled_back.before is not none }}"
          to_put_back: "{{ not upgrade_rolled_back.stuck }}"
          awaited_version: "{{ upgrade_rolled_back.before or upgrade_k3s.version }}"
  rescue:
    - name: Give up
      ansible.builtin.import_tasks: give_up.yml
