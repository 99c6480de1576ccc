---
- name: List the builds that the cluster lacks
  ansible.builtin.set_fact:
    k3s_needed: >-
      {{ site_remaining[site_cluster] | map('extract', hostvars, 'k3s_plan')
         | selectattr('needs_binary') | map(attribute='architecture') | unique | list }}

- name: Show progress
  accelfleet.core.internal.show_lines:
    lines: ["==> {{ site_cluster }}: getting K3s for {{ k3s_needed | join(', ') }}"]
  when: k3s_needed | length > 0

- name: Resolve the version and download it
  accelfleet.core.internal.k3s_release:
    version: "{{ hostvars[site_server].k3s_plan.version }}"
    architectures: "{{ k3s_needed }}"
    release_url: "{{ k3s_release_url }}"
    channel_url: "{{ k3s_channel_url }}"
    cache: "{{ k3s_cache_dir | expanduser | realpath }}"
    bundle: "{{ k3s_bundle | trim | expanduser | realpath if k3s_bundle | default(none) else omit }}"
    run_directory: "{{ site_run.path }}"
  register: k3s_found_release
  when: k3s_needed | length > 0
  # One cluster at a time, so that the next finds the channel resolved and the binary cached.
  throttle: 1
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
