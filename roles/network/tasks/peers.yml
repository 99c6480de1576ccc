---
- name: Give the gateway the workers' public keys
  vars:
    network_workers: "{{ _site_outcome.hosts | rejectattr('failure') | selectattr('notes.peer', 'defined') | list }}"
  accelfleet.core.internal.node_network:
    peers: "{{ dict(network_workers | map(attribute='name') | zip(network_workers | map(attribute='notes.peer'))) }}"
  delegate_to: "{{ network_layout.gateway }}"
  when: network_workers | length > 0
