---
- name: Leave a server alone while its secrets are being rotated
  accelfleet.core.internal.report_findings:
    findings: "{{ {'states': _site_server_states} | accelfleet.core.decide('unfinished_rotation') }}"
  when: _site_role == 'server'

- name: See that the node is still held, and that no other server is being restarted
  ansible.builtin.import_tasks: api.yml
  vars: {repair_step: confirm}

- name: Reboot, unless etcd would lose its quorum or the host its driver
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: reboot.yml}
  vars:
    site_reboot_reason: a GPU is faulty
    site_reboot_allowed: true
    site_must_return_fit: true

- name: Note the reboot
  accelfleet.core.internal.note:
    host: {done: reboot}

- name: Wait for K3s and the API
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: rebooted.yml}

- name: Note the new boot
  accelfleet.core.internal.note:
    host: {boot_id: "{{ site_booted.boot_id }}"}
