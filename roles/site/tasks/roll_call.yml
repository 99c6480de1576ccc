---
# ansible_play_hosts still lists a host that has failed and waits for its rescue, so ask who is here.
- name: Answer the roll call
  ansible.builtin.set_fact:
    site_present: true

- name: List each cluster's remaining hosts
  vars:
    site_answers: >-
      {{ ansible_play_hosts | map('extract', hostvars)
         | selectattr('site_present', 'defined') | selectattr('site_present') | list }}
  ansible.builtin.set_fact:
    site_present: false
    site_cluster_failure: {}
    site_remaining: >-
      {{ dict(site_answers | groupby('site_cluster', case_sensitive=true) | map('first')
         | zip(site_answers | groupby('site_cluster', case_sensitive=true) | map('last')
         | map('map', attribute='inventory_hostname') | map('list'))) }}
  run_once: true

- name: Stop the nodes whose server has failed
  accelfleet.core.internal.report_findings:
    findings:
      - check: server
        problem: "its server {{ site_server }} failed"
        remedy: Mend that and run again.
  when: site_server_in_play and site_server not in site_remaining[site_cluster]
