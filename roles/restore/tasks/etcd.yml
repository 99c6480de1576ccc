---
- name: Ask for etcd
  accelfleet.core.internal.k3s_restore:
    step: configure
    config: "{{ restore_part.etcd_config }}"

- name: Restart K3s
  accelfleet.core.internal.k3s_service:
    role: server
    data_dir: "{{ restore_part.data_dir }}"
    timeout: "{{ restore_timeout }}"
    settle: "{{ k3s_settle_seconds }}"
