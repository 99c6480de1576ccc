---
- name: Connect
  ansible.builtin.import_role:
    name: accelfleet.core.site

- name: Find the cluster that was confirmed
  ansible.builtin.set_fact:
    restore_chosen: >-
      {{ {'confirm': restore_confirm, 'clusters': ansible_play_hosts | map('extract', hostvars, 'site_cluster') | unique}
         | accelfleet.core.decide('restore_confirmed') }}
    restore_backup: {}
    restore_plan: {}
    restore_refusal: {}
    restore_failure: {}
    restore_host: {}
    restore_aside: []
    restore_sealed: ""
    restore_waited: {}
    restore_finished: false
  run_once: true

- name: Refuse without the cluster's name
  accelfleet.core.internal.report_findings:
    findings: "{{ restore_chosen.findings }}"
  run_once: true

- name: Leave other clusters alone
  ansible.builtin.meta: end_host
  when: site_cluster != restore_chosen.cluster

- name: Look at each host
  block:
    - name: Look at the host
      ansible.builtin.import_tasks: look.yml
  rescue:
    - name: Keep the failure for the summary
      ansible.builtin.import_tasks: failed.yml

- name: Check the backup and the hosts
  when: inventory_hostname == ansible_play_hosts[0]
  block:
    - name: Plan
      ansible.builtin.import_tasks: plan.yml
  rescue:
    - name: Keep the refusal for all hosts
      ansible.builtin.set_fact:
        restore_refusal: "{{ {'result': ansible_failed_result} | accelfleet.core.decide('failure') }}"

- name: Share the plan
  ansible.builtin.set_fact:
    restore_backup: "{{ restore_backup }}"
    restore_plan: "{{ restore_plan }}"
    restore_refusal: "{{ restore_refusal }}"
    site_server: "{{ restore_plan.founder | default(site_server) }}"  # noqa: var-naming
  run_once: true

- name: Prepare each host
  block:
    - name: Share the refusal
      ansible.builtin.set_fact:
        restore_failure: "{{ restore_failure or restore_refusal }}"
      when: restore_refusal is truthy

    # As an import it also brings that role's defaults, which say where releases come from.
    - name: Put the release's images in place
      ansible.builtin.import_role:
        name: accelfleet.core.k3s
        tasks_from: images.yml
      vars:
        k3s_images_version: "{{ restore_plan.version }}"
        k3s_images_architecture: "{{ restore_task.architecture }}"
        k3s_images_data_dir: "{{ restore_task.data_dir }}"
      when:
        - k3s_bundle | default(none) is truthy
        - inventory_hostname in restore_plan.tasks | default({}) and restore_task.architecture is truthy
  rescue:
    - name: Keep the failure for the summary
      ansible.builtin.import_tasks: failed.yml

- name: Go through the phases
  ansible.builtin.include_tasks: phase.yml
  loop: "{{ [] if ansible_check_mode else restore_plan.phases | default([]) }}"
  loop_control:
    loop_var: restore_phase
    label: "{{ restore_phase.name }}"

# Not a phase, so that a later run also takes what a killed one left.
- name: Seal the replaced data
  ansible.builtin.include_tasks: replaced.yml
  when:
    - restore_aside | length > 0 and not ansible_check_mode
    - restore_finished or restore_plan.state | default('') == 'done'

- name: Disconnect
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: disconnect.yml

- name: Sum up
  ansible.builtin.import_tasks: summary.yml
  run_once: true

- name: Fail the hosts that were not restored
  accelfleet.core.internal.report_findings:
    findings:
      - check: not restored
        problem: see the summary above
        remedy: ""
        code: "{{ restore_failure.code }}"
  when: inventory_hostname in restore_summary.result.failed
