---
- name: Connect
  ansible.builtin.import_role: {name: accelfleet.core.site, public: true}
  run_once: true

- name: Find the cluster that was confirmed
  ansible.builtin.import_tasks: confirm.yml
  run_once: true

- name: Make the variables known that say where releases come from
  ansible.builtin.import_role: {name: accelfleet.core.preflight, tasks_from: variables.yml, public: true}

- name: Read its hosts, and leave other clusters alone
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: read.yml, public: true}
  vars:
    site_involved: "{{ restore_confirmed.hosts }}"

- name: Restore it
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: rollout.yml}
  vars:
    site_steps:
      - {tasks: restore/look, name: Looking for an earlier restore, hosts: all}
      - {tasks: restore/plan, name: Checking the backup and the hosts, hosts: leader, plans: true}
      # All that can fail from afar comes before anything stops.
      - {tasks: restore/images, name: Putting the release's images in place}
      - {tasks: restore/release, name: Getting the backup's release}
      - {tasks: restore/firewall, name: Setting up the firewalls for a re-imaged server}
      - {tasks: k3s/selinux, name: Installing the SELinux policy}
      - {tasks: restore/stage, name: Copying and checking the snapshot and the release}
      - {tasks: restore/stop, name: Stopping K3s}
      # The founder starts first. The other servers, one at a time, and the agents follow once they are let in.
      - {tasks: restore/start, name: Starting K3s on the backup's data}
      - {tasks: restore/etcd, name: Moving the data from SQLite to etcd}
      - {tasks: restore/readmit, name: Letting the nodes in}
      - {tasks: restore/wait, name: Waiting for the nodes}
      - {tasks: restore/explain, name: Finding out why a node is not back}
      - {tasks: restore/finish, name: Recording that the restore is done}
      - {tasks: restore/replaced, name: Sealing the replaced data}
      - {tasks: verify/cluster, name: Running pods on the nodes that are not yet verified}

- name: Sum up
  ansible.builtin.set_fact:
    restore_summary: >-
      {{ {'cluster': _site_outcomes[0], 'check_mode': ansible_check_mode} | accelfleet.core.decide('restore_summary') }}
  run_once: true

- name: Publish the outcome
  ansible.builtin.set_stats:
    data: "{{ {'restore_result': restore_summary.result} | accelfleet.core.decide('published') }}"
    aggregate: false
  run_once: true

- name: Disconnect, show the summary, and fail the hosts that were not restored or did not pass verify
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: finish.yml}
  vars:
    site_summary: "{{ restore_summary.lines }}"
    site_blamed: "{{ restore_summary.result.failed | list }}"
    site_verdict: restore
