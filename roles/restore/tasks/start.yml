---
- name: Put the binary, files and data in place
  accelfleet.core.internal.k3s_restore:
    step: replace
    role: "{{ site_role }}"
    data_dir: "{{ restore_task.data_dir }}"
    record: "{{ restore_record }}"
    config: "{{ restore_task.config }}"
    kit: "{{ lookup('ansible.builtin.file', site_run.path ~ '/restore-' ~ site_role) }}"
    version: "{{ restore_new_version }}"
    snapshot_sha256: "{{ restore_snapshot_sha256 }}"
    timeout: "{{ restore_timeout }}"
  register: restore_replaced

- name: Note where the replaced data is
  ansible.builtin.set_fact:
    restore_aside: "{{ restore_replaced.replaced }}"

- name: Start K3s
  accelfleet.core.internal.k3s_service:
    role: "{{ site_role }}"
    data_dir: "{{ restore_task.data_dir }}"
    timeout: "{{ restore_timeout }}"

- name: Move the data from SQLite to etcd
  when: restore_task.grown_config is truthy
  block:
    - name: Ask for etcd
      accelfleet.core.internal.k3s_restore:
        step: configure
        config: "{{ restore_task.grown_config }}"

    - name: Restart K3s
      accelfleet.core.internal.k3s_service:
        role: server
        data_dir: "{{ restore_task.data_dir }}"
        timeout: "{{ restore_timeout }}"
