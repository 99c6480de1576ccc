---
- name: See which machines have joined
  vars:
    autoscale_listed: "{{ autoscale_begun.outcome.to_onboard | select('in', groups.all) | list }}"
    autoscale_joined: >-
      {{ autoscale_listed | map('extract', hostvars) | selectattr('onboard_done', 'defined')
         | selectattr('onboard_done') | map(attribute='inventory_hostname') | list }}
    autoscale_failed: "{{ autoscale_listed | reject('in', autoscale_joined) | list }}"
    autoscale_unlisted: "{{ autoscale_begun.outcome.to_onboard | reject('in', groups.all) | list }}"
  ansible.builtin.set_fact:
    autoscale_not_joined: >-
      {{ dict(autoscale_failed | zip(autoscale_failed | map('extract', hostvars)
              | map(attribute='onboard_failure.msg', default='see above')))
         | combine(dict(autoscale_unlisted | product(['the inventory does not list it; see its warnings']))) }}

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
    findings:
      - check: ""
        problem: "{{ autoscale_summary.errors | map(attribute='msg') | join('\n') }}"
        remedy: ""
        code: "{{ autoscale_summary.errors[0].code }}"
  when: autoscale_summary.errors | length > 0
