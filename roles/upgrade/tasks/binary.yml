---
- name: Copy the binary beside the one that runs
  accelfleet.core.internal.upload:
    src: "{{ site_notes.binaries[upgrade_node.architecture] }}"
    dest: "{{ site_step.dest }}"
    mode: "0755"

- name: Check that it runs here
  accelfleet.core.internal.k3s_binary:
    state: staged
    version: "{{ site_notes.version }}"
