---
# Before any key is written or any device is asked.
- name: Read the request
  ansible.builtin.set_fact:
    reset_request: "{{ reset_inventory | combine({'confirm': reset_confirm}) | accelfleet.core.decide('reset_request') }}"
  run_once: true

- name: Refuse a reset that is not confirmed
  accelfleet.core.internal.report_findings:
    findings: "{{ reset_request.findings }}"
  when: reset_request.findings | length > 0
  run_once: true

- name: Connect
  ansible.builtin.import_role:
    name: accelfleet.core.site

- name: Look at the devices
  ansible.builtin.import_tasks: look.yml

- name: Check each cluster
  block:
    - name: Ask the servers
      ansible.builtin.import_role:
        name: accelfleet.core.site
        tasks_from: servers.yml

    - name: Check the cluster and forget it
      ansible.builtin.import_role:
        name: accelfleet.core.site
        tasks_from: once_per_cluster.yml
      vars:
        site_work: {role: reset, tasks: cluster.yml}
  rescue:
    - name: Keep the failure for the summary
      ansible.builtin.set_fact:
        reset_failure: "{{ {'result': ansible_failed_result} | accelfleet.core.decide('failure') | combine({'of_cluster': true}) }}"

- name: Clean the devices
  ansible.builtin.include_tasks: device.yml
  vars:
    reset_keep_network: "{{ inventory_hostname in reset_request.ways }}"
  when: not (reset_unseen or reset_failure)

- name: Disconnect
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: disconnect.yml

- name: Sum up
  run_once: true
  block:
    - name: Collect the outcomes
      vars:
        reset_hosts: "{{ ansible_play_hosts_all | map('extract', hostvars) | list }}"
      ansible.builtin.set_fact:
        reset_summary: >-
          {{ {'check_mode': ansible_check_mode,
              'ways': reset_request.ways,
              'clusters': reset_hosts | map(attribute='site_cluster') | list,
              'records': reset_hosts | map(attribute='reset_forgotten', default={}) | list,
              'hosts': ansible_play_hosts_all
                | zip(reset_hosts | map(attribute='reset_unseen'), reset_hosts | map(attribute='reset_failure'),
                      reset_hosts | map(attribute='reset_result')) | list}
             | accelfleet.core.decide('reset_summary') }}

    - name: Publish the outcomes
      ansible.builtin.set_stats:
        data: "{{ {'reset_clusters': reset_summary.clusters} | accelfleet.core.decide('published') }}"
        aggregate: false

    - name: Summary
      accelfleet.core.internal.show_lines:
        lines: "{{ reset_summary.lines }}"

# A dead device must not fail every run. A cluster of which no device answers is rather a wrong key or network.
- name: Fail the hosts that were not reset
  vars:
    reset_own: "{{ reset_summary.clusters[site_cluster] }}"
  accelfleet.core.internal.report_findings:
    findings:
      - check: not reset
        problem: see the summary above
        remedy: ""
        code: "{{ (reset_failure or reset_unseen).code }}"
  when: inventory_hostname in reset_own.failed or not (reset_own.cleaned or reset_own.clean)
