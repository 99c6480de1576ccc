---
- name: List the cluster's nodes
  ansible.builtin.set_fact:
    fpga_operator_nodes: "{{ site_remaining[site_cluster] | map('extract', hostvars, 'fpga_operator_node') | list }}"
    # In check mode a server that was never started has no API to ask.
    fpga_operator_has_cluster: >-
      {{ not ansible_check_mode or hostvars[site_server].ansible_facts.accelfleet_node.k3s.active | default(true) }}

- name: Say which nodes would be set up
  ansible.builtin.debug:
    msg: "The FPGAs of {{ fpga_operator_nodes | selectattr('cards') | map(attribute='name') | join(', ') }} would be set up."
  changed_when: true
  when: not fpga_operator_has_cluster and fpga_operator_nodes | selectattr('cards') | list | length > 0

- name: Work through the API
  when: fpga_operator_has_cluster
  block:
    - name: Reach the API
      ansible.builtin.import_role:
        name: accelfleet.core.site
        tasks_from: api.yml

    - name: Install and wait
      ansible.builtin.import_tasks: plugin.yml
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
