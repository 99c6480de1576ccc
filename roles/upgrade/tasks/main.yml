---
- name: Connect
  ansible.builtin.import_role:
    name: accelfleet.core.site

- name: Forget an earlier outcome
  ansible.builtin.set_fact:
    upgrade_state: checking
    upgrade_failure: {}
    upgrade_plan: {}
    upgrade_step: {}
    upgrade_snapshot_path:
    upgrade_notes: []

- name: Get each cluster ready
  block:
    - name: Check, stage and take a snapshot
      ansible.builtin.import_tasks: prepare.yml
  rescue:
    - name: Keep the failure for the summary
      ansible.builtin.set_fact:
        upgrade_failure: "{{ {'result': ansible_failed_result} | accelfleet.core.decide('failure') }}"

# Every host goes through every round, or Ansible would not keep the rounds in order.
- name: Roll over the nodes
  ansible.builtin.include_tasks: round.yml
  loop: "{{ range(0 if ansible_check_mode else upgrade_rounds | int) | list }}"
  loop_control:
    loop_var: upgrade_round
  vars:
    upgrade_rounds: >-
      {{ ansible_play_hosts | map('extract', hostvars, 'upgrade_step') | map(attribute='batch', default=-1) | max + 1 }}

- name: Bring the notes and the store up to date
  ansible.builtin.include_tasks: finish.yml
  when:
    - upgrade_plan | length > 0
    - upgrade_state != 'checking'
    - not ansible_check_mode

- name: Disconnect
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: disconnect.yml

- name: Sum up
  ansible.builtin.import_tasks: summary.yml
  run_once: true

- name: Fail the hosts that stopped the upgrade
  accelfleet.core.internal.report_findings:
    findings:
      - check: not upgraded
        problem: see the summary above
        remedy: ""
        code: "{{ upgrade_failure.code }}"
  when: upgrade_failure | length > 0
