---
- name: Find and verify the backup
  accelfleet.core.internal.restore_source:
    cluster: "{{ site_cluster }}"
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
    restore_backup: "{{ restore_found }}"
    restore_proposal: >-
      {{ {'manifest': restore_found.manifest,
          'servers': site_servers,
          'members': site_inventory.clusters[site_cluster].hosts,
          'reached': ansible_play_hosts | map('extract', hostvars, 'restore_host') | select | list,
          'without': restore_without,
          'again': restore_again | bool,
          'other_cluster': restore_other_cluster | bool,
          'now': now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ')}
         | accelfleet.core.decide('restore_plan') }}

- name: Refuse a plan with faults
  accelfleet.core.internal.report_findings:
    findings: "{{ restore_proposal.findings }}"

- name: Accept the plan
  ansible.builtin.set_fact:
    restore_plan: "{{ restore_proposal }}"
