---
- name: Wait for K3s on the old binary
  accelfleet.core.internal.k3s_service:
    role: "{{ _site_role }}"
    data_dir: "{{ upgrade_k3s.data_dir }}"
    timeout: "{{ k3s_start_timeout }}"
    settle: "{{ k3s_settle_seconds }}"
    wait_only: true
