---
- name: Collect the outcomes
  vars:
    restore_members: "{{ site_inventory.clusters[site_cluster].hosts }}"
    restore_names: "{{ ansible_play_hosts_all | select('in', restore_members) | list }}"
    restore_hosts: "{{ restore_names | map('extract', hostvars) | list }}"
  ansible.builtin.set_fact:
    restore_summary: >-
      {{ {'cluster': site_cluster,
          'backup': restore_backup,
          'plan': restore_plan,
          'hosts': restore_names | zip(restore_hosts | map(attribute='restore_failure'),
                                       restore_hosts | map(attribute='restore_aside'),
                                       restore_hosts | map(attribute='restore_sealed')) | list,
          'remaining': ansible_play_hosts,
          'strays': hostvars[site_server].restore_waited.known | default([])
                    | reject('in', restore_members | map('lower') | list
                                   + restore_members | map('extract', hostvars) | map(attribute='k3s_node_name', default='') | list)
                    | list,
          'finished': hostvars[site_server].restore_finished | default(false),
          'check_mode': ansible_check_mode}
         | accelfleet.core.decide('restore_summary') }}

- name: Publish the outcome
  ansible.builtin.set_stats:
    data: "{{ {'restore_result': restore_summary.result} | accelfleet.core.decide('published') }}"
    aggregate: false

- name: Summary
  accelfleet.core.internal.show_lines:
    lines: "{{ restore_summary.lines }}"
