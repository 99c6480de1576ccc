---
network_inputs:
  - network_tunnel
  - network_gateway
  - network_endpoint
  - network_tunnel_cidr
  - network_tunnel_port
  - network_tunnel_mtu
  - network_tunnel_allowed_cidrs
  - network_route_workers
network_own: "{{ dict(network_inputs | zip(query('ansible.builtin.vars', *network_inputs, default=''))) }}"
network_k3s_keys: [node-ip, cluster-cidr, service-cidr, flannel-backend, https-listen-port, embedded-registry]
network_idle: {findings: [], own: null, site_cidrs: [], settings: null}
network_layout: "{{ network_layouts[site_cluster] | default({}) }}"
