---
- name: Plan the backup and the renewals
  accelfleet.core.internal.note:
    steps: >-
      {{ {'cluster': site_outcome, 'states': site_server_states, 'snapshot': backup_snapshot | bool}
         | accelfleet.core.decide('backup_steps') }}
