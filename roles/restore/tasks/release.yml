---
- name: Get the backup's release
  accelfleet.core.internal.k3s_release:
    version: "{{ restore_plan.version }}"
    architectures: "{{ restore_plan.parts.values() | map(attribute='architecture') | select | unique | list }}"
    release_url: "{{ k3s_release_url }}"
    channel_url: "{{ k3s_channel_url }}"
    cache: "{{ k3s_cache_dir | expanduser | realpath }}"
    bundle: "{{ k3s_bundle | trim | expanduser | realpath if k3s_bundle | default(none) else omit }}"
    run_directory: "{{ site_run.path }}"
  register: restore_release
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note where its binaries are
  accelfleet.core.internal.note:
    cluster: {binaries: "{{ restore_release.binaries }}"}
