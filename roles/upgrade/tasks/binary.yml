---
- name: Copy the binary beside the one that runs
  accelfleet.core.internal.upload:
    src: "{{ _site_notes.binaries[upgrade_node.architecture] }}"
    dest: "{{ _site_step.dest }}"
    mode: "0755"

- name: Check that it runs here
  accelfleet.core.internal.k3s_binary:
    state: staged
    version: "{{ _site_notes.version }}"
