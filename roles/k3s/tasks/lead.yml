---
- name: Fail if the server outside the play cannot be reached
  accelfleet.core.internal.report_findings:
    findings: >-
      {{ {'said': hostvars[site_server].site_gathered.msg} | accelfleet.core.decide('unreachable')
         | map('combine', {'check': 'its server ' ~ site_server}) | list }}
  when: not site_server_in_play and not site_server_states[site_server]

- name: Fail where the servers hold no one cluster, and none may found it
  vars:
    # Asking every agent is needed only before a cluster is founded.
    k3s_joined_agents: >-
      {{ [] if site_role == 'agent' or site_server_states[site_server].joined
         else site_inventory.clusters[site_cluster].hosts | reject('in', site_servers)
              | select('in', ansible_play_hosts_all) | map('extract', hostvars)
              | selectattr('site_gathered.ansible_facts', 'defined')
              | selectattr('site_gathered.ansible_facts.accelfleet_node.k3s.joined')
              | map(attribute='inventory_hostname') | list }}
  accelfleet.core.internal.report_findings:
    findings: >-
      {{ {'states': site_server_states, 'lead': site_server, 'joined_agents': k3s_joined_agents,
          'in_play': site_servers | select('in', ansible_play_hosts_all) | list}
         | accelfleet.core.decide('k3s_cluster_findings') }}
  when: site_server_states[site_server] is truthy

# It is not being changed, so its plan is what it runs.
- name: Take the version and settings from a server outside the play
  ansible.builtin.set_fact:
    k3s_plan: >-
      {{ {'k3s': k3s_server_facts.k3s,
          'api_allowed_cidrs': hostvars[site_server].k3s_api_allowed_cidrs | default(k3s_api_allowed_cidrs),
          'api_address': hostvars[site_server].k3s_api_address | default(none)
                         or hostvars[site_server].ansible_host | default(site_server)}
         | accelfleet.core.decide('k3s_running_server') }}
  delegate_to: "{{ site_server }}"
  delegate_facts: true
  when: not site_server_in_play

- name: Stop the nodes of a server that could not be asked
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: roll_call.yml
