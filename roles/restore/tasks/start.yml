---
- name: Put the binary, files and data in place
  accelfleet.core.internal.k3s_restore:
    step: replace
    role: "{{ _site_role }}"
    data_dir: "{{ restore_part.data_dir }}"
    record: "{{ restore_plan.record }}"
    config: "{{ restore_part.config }}"
    kit: "{{ lookup('ansible.builtin.file', site_run.path ~ '/restore-' ~ _site_role) }}"
    version: "{{ restore_part.new_version }}"
    snapshot_sha256: "{{ restore_part.snapshot_sha256 }}"
    timeout: "{{ restore_timeout }}"
  register: restore_replaced

- name: Note where the replaced data is
  accelfleet.core.internal.note:
    host: {replaced: "{{ restore_replaced.replaced }}"}

- name: Start K3s
  accelfleet.core.internal.k3s_service:
    role: "{{ _site_role }}"
    data_dir: "{{ restore_part.data_dir }}"
    timeout: "{{ restore_timeout }}"
