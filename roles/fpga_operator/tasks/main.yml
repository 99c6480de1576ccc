---
- name: Read the hosts, and plan
  ansible.builtin.import_role: {name: accelfleet.core.preflight, tasks_from: survey.yml, public: true}
  vars:
    preflight_roles: [fpga_operator]

- name: Take the steps that the plan has
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: rollout.yml}
  vars:
    site_steps:
      - {tasks: fpga_operator/cluster, name: Making the FPGAs schedulable}

- name: Fail the hosts that have failed
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: verdict.yml}
