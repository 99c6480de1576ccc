---
- name: Start K3s on the binary that is in place
  accelfleet.core.internal.k3s_service:
    role: "{{ site_role }}"
    data_dir: "{{ upgrade_k3s.data_dir }}"
    timeout: "{{ k3s_start_timeout }}"
