---
- name: Copy the binary beside the one in use
  accelfleet.core.internal.upload:
    src: "{{ _site_notes.binaries[restore_part.architecture] }}"
    dest: /usr/local/bin/k3s.restoring
    mode: "0755"
  when: restore_part.architecture is truthy

- name: Copy the archive, masked
  accelfleet.core.internal.upload:
    src: "{{ site_run.path }}/restore-archive"
    dest: /var/lib/accelfleet-restore.tar.gz
    mode: "0600"
  when: restore_part.snapshot_sha256 is truthy

- name: Try the binary and unpack the snapshot
  accelfleet.core.internal.k3s_restore:
    step: stage
    version: "{{ restore_part.new_version }}"
    snapshot_sha256: "{{ restore_part.snapshot_sha256 }}"
    mask: "{{ lookup('ansible.builtin.file', site_run.path ~ '/mask') }}"
