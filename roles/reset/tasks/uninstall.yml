---
- name: Uninstall K3s and the packages
  accelfleet.core.internal.k3s_uninstall:
    pod_ranges: >-
      {{ {'states': _site_server_states, 'config': k3s_config | default(none)} | accelfleet.core.decide('reset_pod_ranges') }}
    keep_driver: "{{ reset_keep_driver }}"
    lock_timeout: "{{ site_package_lock_timeout }}"
    keep_network: "{{ inventory_hostname in _site_step.gateways }}"
  register: reset_uninstalled

- name: Note what went and what stays
  accelfleet.core.internal.note:
    host:
      uninstalled: {removed: "{{ reset_uninstalled.removed }}", kept: "{{ reset_uninstalled.kept }}"}
