---
- name: Stop K3s
  accelfleet.core.internal.k3s_restore:
    step: stop
    role: "{{ _site_role }}"
    record: "{{ restore_plan.record }}"
