---
- name: Restart the node on the new release
  block:
    - name: Switch the binary
      accelfleet.core.internal.k3s_binary:
        state: switched
        version: "{{ _site_notes.version }}"
        before: "{{ upgrade_node.before }}"
        settings: "{{ upgrade_node.settings }}"
        reversible: "{{ upgrade_node.reversible }}"
        snapshot: "{{ _site_notes.snapshot | default(omit, true) }}"

    - name: Restart K3s
      accelfleet.core.internal.k3s_service:
        role: "{{ _site_role }}"
        data_dir: "{{ upgrade_k3s.data_dir }}"
        timeout: "{{ k3s_start_timeout }}"
        settle: "{{ k3s_settle_seconds }}"
  rescue:
    - name: Roll back
      ansible.builtin.import_tasks: roll_back.yml
