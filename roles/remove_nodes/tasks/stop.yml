---
- name: Stop K3s and its pods
  accelfleet.core.internal.k3s_uninstall:
    state: stopped
  # A device that has died in the meantime is stopped enough.
  ignore_unreachable: true
