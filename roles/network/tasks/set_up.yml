---
- name: Plan, unless preflight has
  ansible.builtin.include_role:
    name: accelfleet.core.k3s
    tasks_from: plan.yml
  when: network_layouts is not defined

- name: Refuse a plan with faults
  accelfleet.core.internal.report_findings:
    findings: "{{ network_plan.findings }}"
  when: network_plan.findings | selectattr('blocking') | list | length > 0

- name: Show progress
  accelfleet.core.internal.show_lines:
    lines: ["==> Setting up tunnels and routes"]
  run_once: true

# First, since it is the others' way to their packages.
- name: Set up the gateways
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: once_per_cluster.yml
  vars:
    site_work: {role: network, tasks: gateway.yml}

- name: Set up each host
  ansible.builtin.include_tasks: apply.yml
  vars:
    network_host: "{{ inventory_hostname }}"
    network_wanted:
      settings: "{{ network_plan.settings }}"
      peers: >-
        {{ {network_layout.gateway: network_layout.peer | combine({'public_key': hostvars[site_leader].network_gateway_key})}
           if network_plan.own else {} }}
  when: network_plan.settings is not none

- name: Note what the gateway needs to know of a worker
  ansible.builtin.set_fact:
    network_as_peer: {public_key: "{{ network_key }}", allowed: ["{{ network_plan.own.address }}/32"]}
  when: network_plan.own is not none

- name: Let the workers in
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: once_per_cluster.yml
  vars:
    site_work: {role: network, tasks: peers.yml}

- name: Check the tunnel
  when: network_plan.own is not none and not ansible_check_mode
  block:
    - name: Try the way to the site
      accelfleet.core.internal.node_tunnel_info:
        server: "{{ network_layout.target }}"
        neighbours: "{{ network_layout.neighbours }}"
      register: network_way

    - name: Report where it ends
      accelfleet.core.internal.report_findings:
        findings: "{{ network_way.findings }}"
      when: network_way.findings | length > 0
