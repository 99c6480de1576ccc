---
# meta/argument_specs.yml describes each of these. The gateway keeps the site's values, so none has a default here.
network_tunnel:
network_gateway:
network_endpoint:
network_tunnel_cidr:
network_tunnel_port:
network_tunnel_mtu:
network_tunnel_allowed_cidrs:
network_route_workers:
