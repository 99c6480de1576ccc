---
- name: Read the hosts, and report all findings
  ansible.builtin.import_tasks: survey.yml
  vars:
    preflight_roles: [preflight]

- name: Take the steps that the plan has
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: rollout.yml}
  vars:
    site_steps:
      - {tasks: nvidia_toolkit/bundle, name: Checking the bundle}
      - {tasks: preflight/raspberry_pi, name: Turning a Raspberry Pi's cgroups on}
      - {tasks: preflight/kernel, name: Giving the kernel what the pods' traffic needs}

- name: Fail the hosts that have failed
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: verdict.yml}
