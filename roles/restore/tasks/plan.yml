---
- name: Find and verify the backup
  accelfleet.core.internal.restore_archive:
    step: open
    cluster: "{{ _site_cluster }}"
    src: "{{ restore_place | trim | expanduser | realpath if restore_place else omit }}"
    run_directory: "{{ site_run.path }}"
    key_file: "{{ backup_key_file | expanduser | realpath if backup_key_file | default(none) else omit }}"
  register: restore_found
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    restore_place: "{{ backup_dir | default('', true) if restore_from | default('', true) | trim | lower in ['', 'latest'] else restore_from }}"

- name: Decide who does what
  ansible.builtin.set_fact:
    restore_proposal: "{{ {'manifest': restore_found.manifest, 'request': restore_request} | accelfleet.core.decide('restore_plan') }}"
  vars:
    restore_request:
      servers: "{{ _site_servers }}"
      members: "{{ site_inventory.clusters[_site_cluster].hosts }}"
      reached: "{{ _site_outcome.hosts | rejectattr('failure') | map(attribute='notes.found') | list }}"
      without: "{{ restore_without }}"
      again: "{{ restore_again | bool }}"
      other_cluster: "{{ restore_other_cluster | bool }}"
      check_mode: "{{ ansible_check_mode }}"
      now: "{{ now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ') }}"

- name: Note the plan, or why there is none
  accelfleet.core.internal.note:
    cluster:
      backup: {archive: "{{ restore_found.archive }}", manifest: "{{ restore_found.manifest }}"}
      plan: "{{ restore_proposal.plan }}"
      to_verify: "{{ restore_verify | bool }}"
    steps: "{{ restore_proposal.steps }}"
    server: "{{ restore_proposal.plan.founder | default(omit) }}"
    cluster_findings: "{{ restore_proposal.findings }}"
