---
- name: Look the name up
  ansible.builtin.set_fact:
    restore_confirmed: >-
      {{ {'confirm': restore_confirm, 'clusters': site_inventory.clusters, 'playing': ansible_play_hosts}
         | accelfleet.core.decide('restore_confirmed') }}

- name: Refuse without the cluster's name
  accelfleet.core.internal.report_findings:
    findings: "{{ restore_confirmed.findings }}"
