---
- name: Resolve the version and download it
  accelfleet.core.internal.k3s_release:
    version: "{{ _site_notes.version }}"
    architectures: "{{ _site_nodes | map(attribute='lacks') | select | unique | list }}"
    release_url: "{{ k3s_release_url }}"
    channel_url: "{{ k3s_channel_url }}"
    cache: "{{ k3s_cache_dir | expanduser | realpath }}"
    bundle: "{{ k3s_bundle | trim | expanduser | realpath if k3s_bundle | default(none) else omit }}"
    run_directory: "{{ site_run.path }}"
  register: k3s_found_release
  # One cluster at a time, so that the next finds the channel resolved and the binary cached.
  throttle: 1
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note the release
  accelfleet.core.internal.note:
    cluster: {version: "{{ k3s_found_release.version }}", binaries: "{{ k3s_found_release.binaries }}"}
