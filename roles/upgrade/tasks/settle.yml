---
# The node is in service whatever happens here, and the next run removes what is left.
- name: End the trial
  accelfleet.core.internal.k3s_binary:
    state: settled
  failed_when: false
  ignore_unreachable: true
