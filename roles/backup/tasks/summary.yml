---
- name: Collect the outcomes
  ansible.builtin.set_fact:
    backup_summary: >-
      {{ {'clusters': _site_outcomes, 'stores': backup_saved.results | default([]), 'check_mode': ansible_check_mode}
         | accelfleet.core.decide('backup_summary') }}

- name: Publish the outcomes
  ansible.builtin.set_stats:
    data: "{{ {'backup_clusters': backup_summary.clusters} | accelfleet.core.decide('published') }}"
    aggregate: false

- name: Publish where the store was saved
  ansible.builtin.set_stats:
    data: "{{ {'backup_stores': backup_summary.stores} | accelfleet.core.decide('published') }}"
    aggregate: false
