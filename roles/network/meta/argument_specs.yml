---
argument_specs:
  main:
    short_description: Tunnel remote workers to their site, and route for workers that have no way out
    description:
      - >-
        network_tunnel is a host's own. The others are the site's: set them on the gateway or on any host of its
        cluster. One that is left out keeps the value that the gateway has.
      - >-
        B(Addresses and keys.) A worker's node address is its address in the tunnel. That follows from its name, and
        survives a new image at either end. Workers reach each other through the gateway. Each private key is made on
        its device, in C(/etc/wireguard/accelfleet0.conf), and never leaves it. A peer that has left the inventory is
        dropped once it has been silent for 5 minutes, and a site node stays reachable until a run finds its kubelet
        silent. So a run with part of the inventory cuts nobody off.
      - >-
        B(On the devices,) C(accelfleet-network.service) runs C(/usr/local/sbin/accelfleet-network) before K3s starts,
        and every 30 s. It keeps up the interface C(accelfleet0), routes with C(proto 242), and the iptables chains
        C(ACCELFLEET-INPUT), C(ACCELFLEET-FORWARD) and C(ACCELFLEET-POSTROUTING), ahead of other rules. firewalld gets
        rich rules of priority 4243 and, on the gateway, the policy C(accelfleet). The settings are recorded in
        C(/var/lib/accelfleet/network.json). C(remove_nodes) and C(reset) take all of it away.
      - >-
        B(Packages.) Both ends get C(wireguard-tools), and C(wireguard-go) if the kernel has no module. RHEL and Ubuntu
        20.04 have no such package, so put the program in C(/usr/local/bin) there.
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
          HOST or HOST:PORT that workers dial. At first the gateway's public address, or else its ansible_host. A name
          is resolved again every 30 s.
        type: str
      network_tunnel_cidr:
        description: >-
          The IPv4 range of the tunnelled workers' node addresses. At first 10.44.0.0/16. It cannot change while there
          are any.
        type: str
      network_tunnel_port:
        description: The UDP port on which the gateway listens. At first 51830.
        type: raw
      network_tunnel_mtu:
        description: >-
          The tunnel's MTU. At first 1380. That fits a path of 1460 bytes, over IPv6 too, and gives the workers' pods
          1330. Set it before a worker joins, since flannel reads it at its start.
        type: raw
      network_tunnel_allowed_cidrs:
        description: >-
          IPv4 addresses or ranges that tunnelled workers and their pods may reach, besides the cluster's nodes, pods
          and Services. At first none. An empty list takes them away again.
        type: raw
      network_route_workers:
        description: >-
          Whether the gateway gives the site's nodes a way out, with NAT. At first false. A default route to a dummy
          interface counts as none. With false, it is all taken away again.
        type: raw
