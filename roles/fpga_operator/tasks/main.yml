---
- name: Connect and gather facts
  ansible.builtin.include_role:
    name: accelfleet.core.site
    tasks_from: prepare.yml
  when: not site_connected | default(false) or ansible_facts.accelfleet_node is not defined

- name: Note each node's cards
  vars:
    fpga_operator_facts: "{{ ansible_facts.accelfleet_node }}"
  ansible.builtin.set_fact:
    fpga_operator_node:
      name: "{{ site_node_name }}"
      cards: >-
        {{ fpga_operator_facts.fpgas + (fpga_operator_facts.possible_fpgas if fpga_operator_custom_designs | bool else [])
           if site_schedulable and fpga_operator_enabled | bool and not fpga_operator_absent else [] }}
      xrt: "{{ fpga_operator_facts.xrt }}"
      inaccel_runtimes: "{{ fpga_operator_facts.inaccel_runtimes }}"
      machine: "{{ fpga_operator_facts.machine }}"
    fpga_operator_outcomes: {}

- name: Set up the plugin
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: once_per_cluster.yml
  vars:
    site_work: {role: fpga_operator, tasks: cluster.yml}

- name: Note what each node advertises
  ansible.builtin.set_fact:
    fpga_operator_outcome: "{{ hostvars[site_leader].fpga_operator_outcomes[site_node_name] | default({}) }}"

- name: Tell of a node that does not advertise its FPGAs
  accelfleet.core.internal.report_findings:
    findings:
      - check: fpgas
        problem: "{{ fpga_operator_outcome.problem }}"
        remedy: ""
        code: "{{ fpga_operator_outcome.code }}"
        blocking: "{{ fpga_operator_strict and fpga_operator_outcome.code is truthy and not ansible_check_mode }}"
  when: fpga_operator_outcome.problem | default(none) is truthy
