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
    settle: "{{ k3s_settle_seconds }}"
    defer: "{{ site_turn.hosts | length > ansible_forks }}"
  register: restore_started

# With more hosts than forks, all start first and then settle together.
- name: See K3s stay in service
  accelfleet.core.internal.k3s_service:
    role: "{{ _site_role }}"
    data_dir: "{{ restore_part.data_dir }}"
    timeout: "{{ restore_timeout }}"
    settle: "{{ k3s_settle_seconds }}"
    wait_only: true
  when: restore_started.settling
