---
- name: Record that the restore is done
  accelfleet.core.internal.k3s_restore:
    step: finish
    record: "{{ restore_plan.record }}"
    pending: "{{ restore_plan.pending | reject('in', restore_sound_hosts) | list }}"

- name: Note the success
  accelfleet.core.internal.note:
    host: {finished: true}
