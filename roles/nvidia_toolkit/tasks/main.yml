---
- name: Read the hosts, and plan
  ansible.builtin.import_role: {name: accelfleet.core.preflight, tasks_from: survey.yml, public: true}
  vars:
    preflight_roles: [nvidia_toolkit]

- name: Take the steps that the plan has
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: rollout.yml}
  vars:
    site_steps:
      - {tasks: nvidia_toolkit/bundle, name: Checking the bundle}
      - {tasks: nvidia_toolkit/gpu_node, name: Setting up NVIDIA's driver and toolkit}

- name: Fail the hosts that have failed
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: verdict.yml}
