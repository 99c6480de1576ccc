---
# They may hold tokens, so the plan reads them from this variable, and not from a note.
- name: Read the other installer's files
  accelfleet.core.internal.k3s_originals_info:
    role: "{{ _site_role }}"
  register: k3s_originals
  no_log: true
