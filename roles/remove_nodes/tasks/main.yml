---
# Before any key is written or any device is asked.
- name: Read the request
  ansible.builtin.set_fact:
    remove_nodes_request: >-
      {{ remove_nodes_inventory | combine({'names': remove_nodes_names, 'cluster': remove_nodes_cluster})
         | accelfleet.core.decide('removal_request') }}
    remove_nodes_plan: {}
  run_once: true

- name: Refuse a request with faults
  accelfleet.core.internal.report_findings:
    findings: "{{ remove_nodes_request.findings }}"
  when: remove_nodes_request.findings | length > 0
  run_once: true

- name: Connect
  ansible.builtin.import_role:
    name: accelfleet.core.site

- name: Remove the nodes
  ansible.builtin.include_tasks: involved.yml
  when: inventory_hostname in remove_nodes_request.involved

- name: Disconnect
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: disconnect.yml

- name: Sum up
  run_once: true
  block:
    - name: Collect the outcomes
      vars:
        remove_nodes_hosts: "{{ remove_nodes_request.involved | map('extract', hostvars) | list }}"
      ansible.builtin.set_fact:
        remove_nodes_summary: >-
          {{ {'check_mode': ansible_check_mode,
              'request': remove_nodes_request,
              'plan': remove_nodes_hosts | map(attribute='remove_nodes_plan') | combine,
              'hosts': remove_nodes_request.involved
                | zip(remove_nodes_hosts | map(attribute='reset_unseen'),
                      remove_nodes_hosts | map(attribute='reset_failure'),
                      remove_nodes_hosts | map(attribute='reset_result'),
                      remove_nodes_hosts | map(attribute='reset_k3s.config.server', default='')) | list}
             | accelfleet.core.decide('removal_summary') }}

    - name: Publish the outcomes
      ansible.builtin.set_stats:
        data: "{{ {'remove_nodes_results': remove_nodes_summary.nodes} | accelfleet.core.decide('published') }}"
        aggregate: false

    - name: Summary
      accelfleet.core.internal.show_lines:
        lines: "{{ remove_nodes_summary.lines }}"

# A device that leaves is often re-imaged before it comes back. A gateway that others are reached by stays known.
- name: Forget the host keys of the devices that have left
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: host_keys_step.yml
  vars:
    site_step: forget
    site_names: >-
      {{ remove_nodes_summary.nodes.values() | map(attribute='host') | reject('in', remove_nodes_request.ways)
         | select('in', site_host_keys.names) | map('extract', site_host_keys.names) | select | list
         if site_under_awx else [] }}

- name: Fail where the removal did
  accelfleet.core.internal.report_findings:
    findings:
      - check: not removed
        problem: see the summary above
        remedy: ""
        code: "{{ reset_failure.code }}"
  when: inventory_hostname in remove_nodes_request.involved and reset_failure | length > 0
