---
remove_nodes_all: "{{ groups.k3s_servers | default([]) + groups.k3s_agents | default([]) }}"
remove_nodes_inventory:
  play: "{{ ansible_play_hosts_all }}"
  servers: "{{ groups.k3s_servers | default([]) }}"
  rows: >-
    {{ remove_nodes_all
       | zip(remove_nodes_all | map('extract', hostvars) | map(attribute='k3s_cluster', default=''),
             remove_nodes_all | map('extract', hostvars) | map(attribute='k3s_node_name', default=''),
             remove_nodes_all | map('extract', hostvars) | map(attribute='accelfleet_device.gateway', default='')) | list }}
remove_nodes_healthy: >-
  {{ dict(remove_nodes_request.node_of_server.values() | zip(remove_nodes_request.node_of_server
     | map('extract', site_server_states) | map(attribute='healthy', default=false))) }}
# By host that is to go, its K3s, or none if it gave no facts.
remove_nodes_leaving: >-
  {{ dict(remove_nodes_request.hosts | zip(remove_nodes_request.hosts | map('extract', hostvars, 'reset_k3s'))) }}
remove_nodes_reached: "{{ remove_nodes_leaving | dict2items | selectattr('value') | map(attribute='key') | list }}"
remove_nodes_reachable: >-
  {{ remove_nodes_wave | map('extract', remove_nodes_request.targets) | select('in', remove_nodes_reached) | list }}
