---
- name: Record that the restore is done
  accelfleet.core.internal.k3s_restore:
    step: finish
    record: "{{ restore_record }}"
    pending: "{{ restore_plan.pending | reject('in', restore_sound_hosts) | list }}"

- name: Note the success
  ansible.builtin.set_fact:
    restore_finished: true
