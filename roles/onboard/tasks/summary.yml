---
- name: Collect the outcomes
  vars:
    onboard_hosts: "{{ ansible_play_hosts_all | map('extract', hostvars) | list }}"
  ansible.builtin.set_fact:
    onboard_summary: >-
      {{ {'check_mode': ansible_check_mode,
          'hosts': ansible_play_hosts_all
            | zip(onboard_hosts | map(attribute='site_cluster'),
                  onboard_hosts | map(attribute='onboard_done'),
                  onboard_hosts | map(attribute='onboard_failure'),
                  onboard_hosts | map(attribute='gpu_operator_state.devices', default={}),
                  onboard_hosts | map(attribute='onboard_access', default={}),
                  onboard_hosts | map(attribute='onboard_registered'),
                  onboard_hosts | map(attribute='fpga_operator_outcome', default={})) | list}
         | accelfleet.core.decide('summary') }}

- name: Publish the outcomes
  ansible.builtin.set_stats:
    data: "{{ {'onboard_clusters': onboard_summary.clusters} | accelfleet.core.decide('published') }}"
    aggregate: false

- name: Summary
  accelfleet.core.internal.show_lines:
    lines: "{{ onboard_summary.lines }}"
