---
- name: Copy the binary
  accelfleet.core.internal.upload:
    src: "{{ site_notes.binaries[k3s_plan.architecture] }}"
    dest: /usr/local/bin/k3s
    mode: "0755"
