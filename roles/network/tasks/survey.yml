---
# Each host reads its own, which may use the play's variables. The rest of k3s_config may hold secrets.
- name: Note the settings of K3s that bear on the network
  ansible.builtin.set_fact:
    network_k3s:
      has_proxy: "{{ k3s_proxy | default(none) is truthy }}"
      k3s_fixed_address: "{{ k3s_fixed_address | default(none) }}"
      k3s_config: >-
        {{ {'variable': 'k3s_config', 'value': k3s_config | default(none)} | accelfleet.core.decide('mapping')
           | dict2items | selectattr('key', 'in', network_k3s_keys) | rejectattr('value', 'none') | items2dict }}

- name: Try the way to the server from hosts of another profile
  when: inventory_hostname in network_layout.probe | default([])
  block:
    - name: Try to reach the server
      accelfleet.core.internal.server_reach_info:
        address: "{{ network_layout.target.address }}"
        ports: ["{{ network_layout.target.port }}", "{{ network_layout.target.ssh }}"]
        timeout: 3
      register: network_there

    # Its firewall may keep out a host that is routed all the same.
    - name: Try it from the server's side
      accelfleet.core.internal.server_reach_info:
        address: "{{ network_layout.probe[inventory_hostname].address }}"
        ports: ["{{ network_layout.probe[inventory_hostname].port }}"]
        timeout: 3
      register: network_back
      delegate_to: "{{ site_server }}"
      ignore_unreachable: true
      when:
        - network_layout.probe[inventory_hostname] is not none
        - network_there.answers.values() | reject('eq', 'silent') | list | length == 0

    - name: Note whether there is a way
      ansible.builtin.set_fact:
        network_reaches: >-
          {{ [network_there, network_back] | selectattr('answers', 'defined') | map(attribute='answers')
             | map('dict2items') | flatten | rejectattr('value', 'eq', 'silent') | list | length > 0 }}

- name: Find the hosts outside the play that a tunnel depends on
  ansible.builtin.set_fact:
    network_to_visit: >-
      {{ (hostvars | accelfleet.core.network_layouts(ansible_play_hosts, inventory_hostname, network_own)).values()
         | map(attribute='visit') | flatten }}
    network_visited: []
  run_once: true

- name: Read them
  ansible.builtin.include_tasks: visit.yml
  when: network_to_visit | length > 0

- name: Lay out the tunnels and routes
  ansible.builtin.set_fact:
    network_layouts: >-
      {{ hostvars | accelfleet.core.network_layouts(ansible_play_hosts, inventory_hostname, network_own, network_visited) }}
  run_once: true

- name: Note each host's part
  ansible.builtin.set_fact:
    network_plan: "{{ network_layout.plans[inventory_hostname] | default(network_idle) }}"
    network_planned_in: "{{ site_run.path }}"
    network_reaches:
