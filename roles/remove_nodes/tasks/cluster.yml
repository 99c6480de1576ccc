---
- name: Check the servers and the devices
  accelfleet.core.internal.report_findings:
    findings: >-
      {{ remove_nodes_request.findings or
         {'server': site_server, 'states': site_server_states, 'leaving': remove_nodes_leaving,
          'failures': dict(remove_nodes_request.hosts | zip(remove_nodes_request.hosts | map('extract', hostvars, 'reset_unseen'))),
          'force': remove_nodes_force | bool} | accelfleet.core.decide('removal_hosts') }}

- name: Reach the API
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: api.yml

- name: Check the cluster, hold the nodes and take them out of the pool
  ansible.builtin.import_tasks: step.yml
  vars:
    remove_nodes_step: begin

- name: Keep the plan
  ansible.builtin.set_fact:
    remove_nodes_plan: "{{ remove_nodes_stepped.plan }}"

- name: Carry it out
  when: not ansible_check_mode
  block:
    - name: Give the store another way in
      accelfleet.core.internal.cluster_enrol:
        kubeconfig: "{{ site_kubeconfig }}"
        cluster: "{{ site_cluster }}"
        server: "{{ site_server }}"
        local_url: "{{ hostvars[site_server].site_local_api }}"
        ssh: "{{ site_server_ssh[site_server] }}"
        route: "{{ site_routes[site_server] | default(omit) }}"
        purposes: []
        take_over: false
        host_store: "{{ accelfleet_store | default(omit, true) }}"
        host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
      when: remove_nodes_plan.repoint
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Remove the agents together, and the servers one by one
      ansible.builtin.include_tasks: wave.yml
      loop: "{{ remove_nodes_plan.waves | map(attribute='nodes') | list }}"
      loop_control:
        loop_var: remove_nodes_wave

    - name: Discover the cluster again
      ansible.builtin.import_tasks: step.yml
      vars:
        remove_nodes_step: finish
