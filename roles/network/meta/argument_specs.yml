---
argument_specs:
  main:
    short_description: Tunnel remote workers to their site, and route for workers that have no way out
    description: >-
      network_tunnel is a host's own. The others are the site's: set them on the gateway or on any host of its cluster.
      One that is left out keeps the value that the gateway has.
    options:
      network_tunnel:
        description: >-
          Whether this worker joins through a tunnel: auto, true or false. Unset is auto, which tunnels a worker of
          another profile than the gateway's if it cannot reach the server.
        type: raw
      network_gateway:
        description: The host that ends the tunnels and routes. At first the site's way in, or else its first server.
        type: str
      network_endpoint:
        description: >-
          HOST or HOST:PORT that workers dial. At first the gateway's public address, or else its ansible_host.
        type: str
      network_tunnel_cidr:
        description: The IPv4 range of the tunnelled workers' node addresses. At first 10.44.0.0/16.
        type: str
      network_tunnel_port:
        description: The UDP port on which the gateway listens. At first 51830.
        type: raw
      network_tunnel_mtu:
        description: The tunnel's MTU. At first 1380.
        type: raw
      network_tunnel_allowed_cidrs:
        description: >-
          IPv4 addresses or ranges that tunnelled workers and their pods may reach, besides the cluster's nodes, pods
          and Services. At first none. An empty list takes them away again.
        type: raw
      network_route_workers:
        description: Whether the gateway gives the site's nodes a way out, with NAT. At first false.
        type: raw
