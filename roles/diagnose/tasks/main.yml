---
- name: Connect, and read each host once
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: read.yml, public: true}
  vars:
    site_keep_unread: true

- name: Gather
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: rollout.yml}
  vars:
    site_steps:
      - {tasks: diagnose/host, name: Gathering journals and configs, hosts: all}
      - {tasks: diagnose/api, name: Reaching the API, hosts: leader}

- name: Read the APIs, and write the archives
  accelfleet.core.internal.diagnosis_archives:
    run_directory: "{{ site_run.path }}"
    dest: "{{ lookup('accelfleet.core.internal.answer', 'diagnose_dest') | trim | expanduser | realpath }}"
    max_mib: "{{ diagnose_max_mib }}"
  register: diagnose_written
  run_once: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Publish the results
  ansible.builtin.set_stats:
    data: "{{ {'diagnose_results': diagnose_written.clusters} | accelfleet.core.decide('published') }}"
    aggregate: false
  run_once: true

- name: Disconnect, and show the summary
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: finish.yml}
  vars:
    site_summary: "{{ diagnose_written.lines }}"
    # What is broken is in the archive.
    site_blamed: []

- name: Fail if nothing of a cluster could be read
  accelfleet.core.internal.report_findings:
    findings: "{{ diagnose_written.findings }}"
  run_once: true
