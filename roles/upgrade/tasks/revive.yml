---
# For all hosts of a cluster with no healthy server. The Nodes' journals cannot be read, so the device's note decides.
- name: Bring up a server whose binary is on trial
  when: site_role == 'server' and upgrade_device.trial | length > 0
  block:
    - name: Start it
      ansible.builtin.import_tasks: start.yml
  rescue:
    - name: Put the old binary back, if that is safe
      accelfleet.core.internal.k3s_binary:
        state: rolled_back
      register: upgrade_rolled_back

    - name: Stop if it is not
      vars:
        upgrade_said: >-
          {{ {'failure': {'result': ansible_failed_result} | accelfleet.core.decide('failure'),
              'undo': {'stuck': upgrade_rolled_back.stuck}, 'undo_failure': {},
              'snapshot': upgrade_device.trial.snapshot} | accelfleet.core.decide('upgrade_sequel') }}
      accelfleet.core.internal.report_findings:
        findings:
          - {check: "", problem: "{{ upgrade_said.msg }}", remedy: "", code: "{{ upgrade_said.code }}"}
      when: upgrade_rolled_back.before is none

    - name: Start it again
      ansible.builtin.import_tasks: start.yml

- name: Gather facts again
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: facts.yml

- name: Ask the servers again
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: servers.yml
