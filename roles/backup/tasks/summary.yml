---
- name: Collect the outcomes
  vars:
    backup_hosts: "{{ ansible_play_hosts_all | map('extract', hostvars) | list }}"
  ansible.builtin.set_fact:
    backup_summary: >-
      {{ {'hosts': ansible_play_hosts_all
            | zip(backup_hosts | map(attribute='site_cluster'),
                  backup_hosts | map(attribute='backup_taken'),
                  backup_hosts | map(attribute='backup_expiring'),
                  backup_hosts | map(attribute='backup_renewed'),
                  backup_hosts | map(attribute='backup_failures')) | list,
          'stores': backup_saved.results | default([]),
          'remaining': ansible_play_hosts,
          'check_mode': ansible_check_mode}
         | accelfleet.core.decide('backup_summary') }}

- name: Publish the outcomes
  ansible.builtin.set_stats:
    data: "{{ {'backup_clusters': backup_summary.clusters} | accelfleet.core.decide('published') }}"
    aggregate: false

- name: Publish where the store was saved
  ansible.builtin.set_stats:
    data: "{{ {'backup_stores': backup_summary.stores} | accelfleet.core.decide('published') }}"
    aggregate: false

- name: Summary
  accelfleet.core.internal.show_lines:
    lines: "{{ backup_summary.lines }}"
