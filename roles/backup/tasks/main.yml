---
- name: Connect
  ansible.builtin.import_role:
    name: accelfleet.core.site

- name: Forget an earlier outcome
  ansible.builtin.set_fact:
    backup_taken: {}
    backup_expiring: []
    backup_turn:
    backup_renewed: false
    backup_failures: []
    backup_stuck: false

# Before any host is asked, since a play ends when none answers.
- name: Save the store
  ansible.builtin.import_tasks: store.yml
  run_once: true

- name: Look at each host
  block:
    - name: Gather facts
      ansible.builtin.import_role:
        name: accelfleet.core.site
        tasks_from: facts.yml

    - name: Read the certificates
      ansible.builtin.import_tasks: certificates.yml
  rescue:
    - name: Keep the failure for the summary
      ansible.builtin.import_tasks: failed.yml

# A backup matters most when something is wrong, so a host that failed stops neither of the next two.
- name: Ask the servers
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: servers.yml

- name: Back up each cluster
  when:
    - backup_snapshot | bool
    - inventory_hostname == backup_leader
  vars:
    backup_leader: >-
      {{ site_server if site_server in ansible_play_hosts
         else site_inventory.clusters[site_cluster].hosts | select('in', ansible_play_hosts) | first }}
  block:
    - name: Take the backup
      ansible.builtin.import_tasks: snapshot.yml
  rescue:
    - name: Keep the failure for the summary
      ansible.builtin.import_tasks: failed.yml

- name: Take a place in the queue for renewal
  ansible.builtin.set_fact:
    backup_turn: "{{ {'host': inventory_hostname, 'states': site_server_states} | accelfleet.core.decide('renewal_turn') }}"
  when:
    - backup_renew_certificates | bool
    - backup_expiring | rejectattr('authority') | list | length > 0

- name: Renew in turns
  ansible.builtin.include_tasks: renew.yml
  loop: >-
    {{ ansible_play_hosts | map('extract', hostvars, 'backup_turn') | select('number') | unique | sort
       if backup_renew_certificates | bool else [] }}
  loop_control:
    loop_var: backup_current_turn

- name: Make sure that an expiry is noticed
  when: not (ansible_check_mode and backup_renewed)
  ansible.builtin.set_fact:
    backup_failures: "{{ {'found': backup_expiring} | accelfleet.core.decide('urgent_certificates') + backup_failures }}"

- name: Disconnect
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: disconnect.yml

- name: Sum up
  ansible.builtin.import_tasks: summary.yml
  run_once: true

- name: Fail the hosts where something went wrong
  accelfleet.core.internal.report_findings:
    findings:
      - check: backup
        problem: see the summary above
        remedy: ""
        code: "{{ backup_failures[-1].code }}"
  when: backup_failures | length > 0

- name: Fail if the store was not saved
  accelfleet.core.internal.report_findings:
    findings:
      - check: store
        problem: it was not saved, see the summary above
        remedy: ""
        code: "{{ backup_unsaved[0].code }}"
  vars:
    backup_unsaved: "{{ backup_summary.stores | selectattr('failed') | list }}"
  when: backup_unsaved | length > 0
  run_once: true
