---
- name: See which machines have joined
  vars:
    autoscale_listed: "{{ autoscale_begun.outcome.to_onboard | select('in', groups.all) | list }}"
    autoscale_failures: >-
      {{ autoscale_listed | map('extract', hostvars) | map(attribute='autoscale_failure', default='see above') | list }}
  ansible.builtin.set_fact:
    autoscale_not_joined: >-
      {{ {'machines': autoscale_begun.outcome.to_onboard, 'failures': dict(autoscale_listed | zip(autoscale_failures))}
         | accelfleet.core.decide('autoscale_not_joined') }}

- name: Remove the others, and advertise resources
  accelfleet.core.internal.autoscale_step:
    step: finish
    cluster: "{{ autoscale_name }}"
    run: "{{ autoscale_run.path }}"
    drain_timeout: "{{ autoscale_drain_timeout or omit }}"
    host_store: "{{ autoscale_server.accelfleet_store | default(omit) }}"
    host_master_key_file: "{{ autoscale_server.accelfleet_master_key_file | default(omit) }}"
    joined: "{{ autoscale_begun.outcome.to_onboard | reject('in', autoscale_not_joined) | list }}"
    not_joined: "{{ autoscale_not_joined | list }}"
  register: autoscale_finished
  # In check mode the policy may not have been stored.
  when: not autoscale_begun.outcome.busy and not ansible_check_mode

- name: Wipe the private folder
  accelfleet.core.internal.run_directory:
    wipe: "{{ autoscale_run.path }}"

- name: Sum up
  ansible.builtin.set_fact:
    autoscale_summary: >-
      {{ {'begun': autoscale_begun.outcome, 'finished': autoscale_finished.outcome | default(autoscale_begun.outcome),
          'not_joined': autoscale_not_joined, 'check_mode': ansible_check_mode}
         | accelfleet.core.decide('autoscale_summary') }}

- name: Publish the result
  ansible.builtin.set_stats:
    data: "{{ {'autoscale_results': autoscale_summary.results} | accelfleet.core.decide('published') }}"
    aggregate: false

- name: Summary
  accelfleet.core.internal.show_lines:
    lines: "{{ autoscale_summary.lines }}"

- name: Fail for what went wrong
  accelfleet.core.internal.report_findings:
    findings: "{{ autoscale_summary.findings }}"
