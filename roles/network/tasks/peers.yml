---
# For a cluster's leader.
- name: Give the gateway the workers' public keys
  vars:
    network_workers: "{{ site_remaining[site_cluster] | map('extract', hostvars) | selectattr('network_plan.own') | list }}"
  accelfleet.core.internal.node_network:
    peers: "{{ network_workers | items2dict(key_name='inventory_hostname', value_name='network_as_peer') }}"
  delegate_to: "{{ network_layout.gateway | default(inventory_hostname) }}"
  when: network_workers | length > 0
