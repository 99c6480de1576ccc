---
- name: Fail for the reason that it could not be read
  accelfleet.core.internal.note:
    failure: "{{ site_host_notes.unread }}"
