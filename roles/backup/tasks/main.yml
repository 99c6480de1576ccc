---
- name: Connect
  ansible.builtin.import_role: {name: accelfleet.core.site, public: true}
  run_once: true

- name: Save the store
  ansible.builtin.import_tasks: store.yml
  run_once: true

- name: Read each host
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: read.yml, public: true}

- name: Back up, and renew
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: rollout.yml}
  vars:
    site_steps:
      - {tasks: backup/certificates, name: Reading the certificates, hosts: all}
      # A backup matters most when something is wrong, so hosts that have failed do not stop it.
      - {tasks: backup/plan, name: Seeing what is due, hosts: leader, always: true, plans: true}
      - {tasks: backup/cluster, name: Backing up}
      - {tasks: backup/renew, name: "Renewing certificates, on one server at a time and then on the agents"}

- name: Sum up
  ansible.builtin.import_tasks: summary.yml
  run_once: true

- name: Disconnect, show the summary, and fail the hosts where something went wrong
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: finish.yml}
  vars:
    site_summary: "{{ backup_summary.lines }}"
    _site_failures: "{{ backup_summary.failures }}"
    site_verdict: backup

- name: Fail if the store was not saved
  accelfleet.core.internal.report_findings:
    findings: "{{ backup_summary.findings }}"
  run_once: true
