---
- name: Connect
  ansible.builtin.import_role:
    name: accelfleet.core.site

- name: Read the controller's clock
  ansible.builtin.set_fact:
    preflight_began: "{{ now().timestamp() }}"
  run_once: true

- name: Gather facts
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: facts.yml

- name: Read the controller's clock again
  ansible.builtin.set_fact:
    preflight_ended: "{{ now().timestamp() }}"
  run_once: true

- name: Plan K3s
  ansible.builtin.import_role:
    name: accelfleet.core.k3s
    tasks_from: plan.yml

- name: Plan the driver and toolkit
  ansible.builtin.import_role:
    name: accelfleet.core.nvidia_toolkit
    tasks_from: plan.yml

- name: Try to reach the server
  accelfleet.core.internal.server_reach_info:
    address: "{{ k3s_plan.server_config['advertise-address'] }}"
    ports: ["{{ k3s_plan.api_port }}", "{{ hostvars[site_server].ansible_port | default(22) }}"]
  register: preflight_reach
  when: inventory_hostname != site_server and k3s_plan.server_config | length > 0 and not network_plan.own

- name: Report the findings
  vars:
    preflight_findings: >-
      {{ {'facts': ansible_facts.accelfleet_node,
          'k3s_plan': k3s_plan,
          'clock': {'earliest': preflight_began | float, 'latest': preflight_ended | float,
                    'tolerance': preflight_max_clock_skew | float},
          'minimum_disk_gib': preflight_min_disk_gib | float,
          'allow_reboot': preflight_allow_reboot | bool,
          'reach': none if preflight_reach is skipped else
                   {'answers': preflight_reach.answers, 'server_in_play': site_server_in_play,
                    'server_facts': hostvars[site_server].ansible_facts.accelfleet_node}}
         | accelfleet.core.decide('preflight') }}
  accelfleet.core.internal.report_findings:
    findings: "{{ k3s_plan.findings + preflight_findings + nvidia_toolkit_plan.findings }}"

- name: Stop where the server has findings
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: roll_call.yml

- name: Mend a Raspberry Pi's cgroups
  ansible.builtin.include_tasks: raspberry_pi.yml
  when: preflight_pi_cmdline is truthy
