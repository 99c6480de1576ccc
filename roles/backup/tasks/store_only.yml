---
- name: Make a private folder for this run  # noqa: var-naming[no-role-prefix]
  accelfleet.core.internal.run_directory:
  register: site_run

- name: Save the store
  ansible.builtin.import_tasks: store.yml
  vars:
    site_inventory: {stores: []}

- name: Wipe the folder
  accelfleet.core.internal.run_directory:
    wipe: "{{ site_run.path }}"

- name: Sum up
  ansible.builtin.import_tasks: summary.yml
  vars:
    _site_outcomes: []

- name: Summary
  accelfleet.core.internal.show_lines:
    lines: "{{ backup_summary.lines }}"

- name: Fail if the store was not saved
  accelfleet.core.internal.report_findings:
    findings: "{{ backup_summary.findings }}"
