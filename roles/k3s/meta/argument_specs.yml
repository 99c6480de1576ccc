---
argument_specs:
  main:
    short_description: Install K3s and join the nodes to their cluster
    description:
      - >-
        Restarts a node only when something that it reads at its start has changed, and never moves a version.
      - >-
        B(Files on a device.) The binary is C(/usr/local/bin/k3s), with C(kubectl), C(crictl) and C(ctr) linked to it
        where the device has none. The unit is C(/etc/systemd/system/k3s.service) or C(k3s-agent.service), with the
        proxy in its C(.env) file. C(/etc/rancher/k3s) has C(config.yaml), C(config.yaml.d/*-accelfleet-*.yaml),
        C(registries.yaml), and C(agent-token), which cannot join a server. A server that joined or was given a token
        also has C(server-token). Other drop-ins are yours.
      - >-
        B(A start) has passed when the unit is active, a server's API is healthy, the kubelet has renewed its Lease, the
        Node is Ready, and the process has then lasted for C(k3s_settle_seconds). A Node that lacks only a CNI counts as
        Ready on an agent, and on a server with C(flannel-backend: none). The wait ends early if K3s stops three times,
        or rejects a flag. Until the start has passed, the earlier files are in C(/etc/rancher/k3s/before-change.json),
        so the next run can finish the wait or go back. A K3s that systemd has restarted in the last five minutes is
        watched in the same way. A server that it has restarted more than once counts as unhealthy for that long.
      - >-
        B(Several servers) are all asked for their state, also outside C(--limit), and the first healthy one leads the
        run. Stopped members start first and together, since etcd needs a majority. Then come, one at a time, unhealthy
        members, those that have lost their disk, healthy ones that are due a restart, and new servers. A new server
        takes the cluster's ranges and its encryption of Secrets.
      - >-
        B(The firewall rules) of a node without ufw or firewalld are the nftables table C(inet accelfleet), or else the
        iptables chains C(ACCELFLEET-PORTS) and C(ACCELFLEET-PEERS), for IPv4 and IPv6. C(accelfleet-firewall.service)
        loads them before K3s, and within 30 s of a flush. They admit loopback, the site, the tunnel, the pod and
        Service ranges, an address in C(k3s_fixed_address), and all the cluster's Nodes. A removed node stays admitted
        until the next C(onboard). A running node is closed only once the API has listed its peers. A ufw that allows by
        default, or a firewalld whose default zone is C(trusted), counts as no firewall.
      - >-
        B(Your own firewall rules) stay. In ufw, yours for the same source and port wins, whether it allows or denies.
        iptables and nftables rules are checked for traffic from up to eight other nodes, and from pods; beside ufw or
        firewalld, only nftables tables are. A rule that would block it is only a warning on a node that has joined,
        with C(k3s_manage_firewall: false), and where a rule matches by more than addresses, ports, protocol, interface
        and state.
    options:
      k3s_version:
        description: The release or channel for a new cluster. A cluster that runs keeps its version.
        type: raw
        default: stable
      k3s_config:
        description: >-
          Keys of K3s's config file. Unknown ones are refused, and each node gets those that its role takes. On a node
          that has joined, leaving out data-dir, the ranges, the DNS settings, secrets-encryption, flannel-backend or
          https-listen-port keeps its value. A node takes the address of its flannel-iface, and one of each family in
          cluster-cidr and service-cidr. A server with only IPv6 gets K3s's IPv6 ranges.
        type: raw
        default: {}
      k3s_config_extra_keys:
        description: Keys to accept in k3s_config although this collection does not know them.
        type: list
        elements: str
        default: []
      k3s_node_name:
        description: The node's name. By default, the host's name in lower case.
        type: str
      k3s_node_ip:
        description: The node's address inside the site. By default, a private address of the host.
        type: str
      k3s_node_labels:
        description: Labels, as a dictionary or as key=value items.
        type: raw
        default: {}
      k3s_node_taints:
        description: Taints, as key=value:Effect items.
        type: raw
        default: []
      k3s_schedulable:
        description: Whether the node runs workloads. By default agents do, and servers that have no agent.
        type: raw
      k3s_api_allowed_cidrs:
        description: >-
          Ranges that may reach the API at the server's public address. With none, the API is reached through SSH.
        type: list
        elements: str
        default: []
      k3s_api_address:
        description: The server's public name or address, with :PORT if that is forwarded. By default, its ansible_host.
        type: str
      k3s_fixed_address:
        description: >-
          The name or address of your load balancer in front of the servers, with :PORT if it takes another port than
          they do. Agents join through it, and it is in every server's certificate.
        type: str
      k3s_bundle:
        description: >-
          The folder on the controller that the playbook bundle made. With it, nothing is downloaded. A channel then
          means the bundle's newest release.
        type: path
      k3s_bundle_images:
        description: Whether nodes get the operators' images from the bundle. Turn it off where they pull from a registry.
        type: bool
        default: true
      k3s_token:
        description: The servers' password for a new cluster. By default K3s makes one. The playbook rotate changes it later.
        type: str
        no_log: true
      k3s_backup:
        description: >-
          Whether to take a backup before a server is adopted, and before a cluster moves from SQLite to etcd. The role
          backup's variables apply.
        type: bool
        default: true
      k3s_manage_firewall:
        description: Whether to open K3s's ports in ufw or firewalld and, unless k3s_close_ports says, to close them.
        type: bool
        default: true
      k3s_close_ports:
        description: >-
          Whether rules of our own drop what reaches K3s's ports from outside the site. By default they do on a node
          that strangers may reach and that runs neither ufw nor firewalld, unless its cluster was adopted. That is
          every node but a device behind its gateway with no public IPv4 or IPv6 address.
        type: bool
      k3s_close_node_ports:
        description: >-
          Whether NodePorts answer only at the node's own address. By default they do on a new cluster's nodes that
          strangers may reach. A change restarts K3s. It sets nodeport-addresses=primary, unless kube-proxy-arg has a
          value of yours.
        type: bool
      k3s_steer_pods:
        description: >-
          Whether servers of Kubernetes 1.32 to 1.35 switch MutatingAdmissionPolicy on, with which projects' pods are
          steered to their cards. By default a new cluster's do, and others stay as they are. A change restarts K3s.
        type: bool
      k3s_site_cidrs:
        description: >-
          The ranges that the firewall lets in. By default, the node's private subnet and its cluster's nodes. A public
          subnet, or one in 100.64.0.0/10, is shared with strangers, so only the nodes' own addresses count there. In a
          dual-stack cluster, a private link's IPv6 prefix counts too. It is required once the nodes outside a node's
          subnet make more than 256 ranges.
        type: list
        elements: str
        default: []
      k3s_extra_ports:
        description: Further ports that nodes open to each other, such as 4789/udp and 179/tcp for a CNI of your own.
        type: list
        elements: str
        default: []
      k3s_proxy:
        description: >-
          The URL of an HTTP proxy. Unset, a server keeps what it has and an agent takes its server's. An empty string
          removes it.
        type: str
      k3s_no_proxy:
        description: What to reach without the proxy, besides the site and the cluster.
        type: list
        elements: str
        default: []
      k3s_registries:
        description: >-
          The content of registries.yaml. Unset, a server keeps what it has and an agent takes its server's. An empty
          dictionary removes it.
        type: raw
      k3s_bundle_models:
        description: >-
          Which of the bundle's models onboard and addons give this node: all, none, or their names. By default all, if
          it runs workloads and takes the bundle's images.
        type: raw
      k3s_start_timeout:
        description: Seconds that a node gets to start, and then to become Ready.
        type: int
        default: 300
      k3s_settle_seconds:
        description: >-
          Seconds that K3s must keep running once its Node is Ready, before a start counts and the next server is touched.
          It holds for every playbook that starts K3s.
        type: int
        default: 15
      k3s_release_url:
        description: Where the controller finds releases.
        type: str
        default: https://github.com/k3s-io/k3s/releases/download
      k3s_channel_url:
        description: Where the controller resolves channels.
        type: str
        default: https://update.k3s.io/v1-release/channels
      k3s_selinux_repo_url:
        description: Where a host with SELinux finds K3s's policy.
        type: str
        default: https://rpm.rancher.io
      k3s_cache_dir:
        description: >-
          Where the controller keeps downloads. By default, ~/.cache/accelfleet.
        type: path
