---
# Takes from this host all that the role put there, but for packages.
- name: Take a worker out of its gateway's peers
  accelfleet.core.internal.node_network:
    drop: ["{{ inventory_hostname }}"]
  delegate_to: "{{ item }}"
  # Only a worker's peer, its gateway, has an endpoint.
  loop: >-
    {{ _site_facts.network.managed.peers | default({}) | dict2items
       | selectattr('value.endpoint', 'defined') | map(attribute='key') | select('in', groups.all) | list }}
  # The next onboard drops a peer that is silent and no longer in the inventory.
  ignore_unreachable: true

- name: Take away the tunnel, routes and forwarding
  accelfleet.core.internal.node_network:
    settings: {}
