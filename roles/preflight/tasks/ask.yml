---
- name: Read the hosts outside the play that a tunnel or a new node depends on
  ansible.builtin.include_tasks: visit.yml
  when: preflight_planned.visit | length > 0
  run_once: true

- name: Ask the hosts that the plan names
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: rollout.yml}
  vars:
    site_steps:
      - {tasks: site/unconfirmed, name: Undoing what an earlier run left unconfirmed}
      - {tasks: k3s/k3s_ansible, name: Reading k3s-ansible's variables}
      - {tasks: k3s/facts, name: Gathering the facts that a variable may use}
      - {tasks: k3s/originals, name: Reading what another installer left}
      - {tasks: network/probe, name: Looking for a route to the site}
      - {tasks: k3s/node_addresses, name: Listing the nodes that the firewalls must let in}
      - {tasks: preflight/reach, name: Trying the way to the server}
      - {tasks: nvidia_toolkit/survey, name: Looking at NVIDIA's software and repositories}

- name: Plan again
  ansible.builtin.include_tasks: plan.yml
