---
- name: Keep K3s from starting again
  accelfleet.core.internal.k3s_uninstall:
    state: retired
  ignore_unreachable: true
