---
- name: Read the hosts, and plan
  ansible.builtin.import_role: {name: accelfleet.core.preflight, tasks_from: survey.yml, public: true}
  vars:
    preflight_roles: [k3s]

- name: Take the steps that the plan has
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: rollout.yml}
  vars:
    site_steps:
      - {tasks: k3s/backup, name: Backing up before a change that cannot be undone}
      - {tasks: k3s/admit, name: Letting new nodes through the firewalls}
      - {tasks: k3s/release, name: Getting K3s}
      - {tasks: k3s/join, name: Fetching what nodes need to join}
      - {tasks: k3s/server, name: "Setting up K3s servers, one at a time"}
      - {tasks: k3s/agent, name: Setting up K3s agents}
      - {tasks: k3s/nodes, name: "Waiting for the nodes, and setting their labels and taints"}

- name: Fail the hosts that have failed
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: verdict.yml}
