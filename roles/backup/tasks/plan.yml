---
# The token in the archive might not be the one that seals its datastore.
- name: Take no backup in the middle of a rotation
  accelfleet.core.internal.report_findings:
    findings: "{{ {'states': _site_server_states} | accelfleet.core.decide('unfinished_rotation') }}"

- name: Plan the backup and the renewals
  accelfleet.core.internal.note:
    steps: >-
      {{ {'cluster': _site_outcome, 'states': _site_server_states, 'snapshot': backup_snapshot | bool}
         | accelfleet.core.decide('backup_steps') }}
