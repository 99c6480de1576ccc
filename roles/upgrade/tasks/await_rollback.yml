---
- name: See the old binary start
  block:
    - name: Wait for K3s on the old binary
      accelfleet.core.internal.k3s_service:
        role: "{{ _site_role }}"
        data_dir: "{{ upgrade_k3s.data_dir }}"
        timeout: "{{ k3s_start_timeout }}"
        # K3s has run on this binary, and the upgrade goes no further.
        settle: 0
        wait_only: true
  rescue:
    - name: Give up
      ansible.builtin.import_tasks: give_up.yml
