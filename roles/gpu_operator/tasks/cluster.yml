---
- name: List the cluster's nodes
  vars:
    gpu_operator_all: "{{ site_remaining[site_cluster] | map('extract', hostvars, 'gpu_operator_node') | list }}"
  ansible.builtin.set_fact:
    gpu_operator_nodes: "{{ gpu_operator_all | community.general.groupby_as_dict('name') }}"
    gpu_operator_gpu_nodes: "{{ gpu_operator_all | selectattr('kind') | community.general.groupby_as_dict('name') }}"
    gpu_operator_kinds: "{{ gpu_operator_all | map(attribute='kind') | select | unique | sort }}"
    # In check mode a server that was never started has no API to ask.
    gpu_operator_has_cluster: >-
      {{ not ansible_check_mode or hostvars[site_server].ansible_facts.accelfleet_node.k3s.active | default(true) }}

- name: Say which charts would be installed
  ansible.builtin.debug:
    msg: "The chart {{ gpu_operator_charts[item].name }} {{ gpu_operator_charts[item].version }} would be installed."
  changed_when: true
  loop: "{{ gpu_operator_kinds }}"
  when: not gpu_operator_has_cluster

- name: Work through the API
  when: gpu_operator_has_cluster and gpu_operator_kinds | length > 0
  block:
    - name: Reach the API
      ansible.builtin.import_role:
        name: accelfleet.core.site
        tasks_from: api.yml

    - name: Install and wait
      ansible.builtin.import_tasks: charts.yml
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
