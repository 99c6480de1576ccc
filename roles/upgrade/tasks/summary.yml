---
- name: Collect the outcomes
  vars:
    upgrade_all: "{{ ansible_play_hosts_all | map('extract', hostvars) | list }}"
  ansible.builtin.set_fact:
    upgrade_summary: >-
      {{ {'check_mode': ansible_check_mode,
          'hosts': ansible_play_hosts_all
            | zip(upgrade_all | map(attribute='site_cluster'),
                  upgrade_all | map(attribute='upgrade_state'),
                  upgrade_all | map(attribute='upgrade_failure'),
                  upgrade_all | map(attribute='upgrade_plan'),
                  upgrade_all | map(attribute='upgrade_snapshot_path'),
                  upgrade_all | map(attribute='upgrade_notes')) | list}
         | accelfleet.core.decide('upgrade_summary') }}

- name: Publish the outcomes
  ansible.builtin.set_stats:
    data: "{{ {'upgrade_clusters': upgrade_summary.clusters} | accelfleet.core.decide('published') }}"
    aggregate: false

- name: Summary
  accelfleet.core.internal.show_lines:
    lines: "{{ upgrade_summary.lines }}"
