---
# By host, its Node: all that have not failed, or of those the `hosts` in the step's details.
verify_candidates: >-
  {{ {'nodes': lookup('accelfleet.core.internal.run', 'node_names'), 'hosts': _site_step.hosts | default(none)}
     | accelfleet.core.decide('verify_candidates') }}
