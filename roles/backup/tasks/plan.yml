---
- name: Plan the backup and the renewals
  accelfleet.core.internal.note:
    steps: >-
      {{ {'cluster': _site_outcome, 'states': _site_server_states, 'snapshot': backup_snapshot | bool}
         | accelfleet.core.decide('backup_steps') }}
