---
argument_specs:
  main:
    short_description: Check that each host can join its cluster
    description:
      - >-
        Reports all findings, each with a remedy, before anything changes. A blocking finding stops its host, and the
        others are warnings. The role then mends what it can: a Raspberry Pi's cgroups in C(cmdline.txt), iptables' back
        end, and RHEL's kernel modules.
      - >-
        B(The host's checks) are C(os), C(architecture), C(python), C(sudo), C(kernel), C(cgroups), C(clock) and
        C(disk). C(reboot) only warns, of what the next boot would lose: K3s's files in memory or on a disk that nothing
        mounts, a Pi's cgroup flag, the bar on nouveau, or a module that the newest kernel lacks.
      - >-
        B(The cluster's checks) are C(config) for wrong variables, C(nodes) for a name or address that is used twice,
        C(k3s) for a device with another role or cluster, C(join) for a name that a Node at another address has,
        C(servers) and C(adoption).
      - >-
        B(The network's checks) are C(address) for a private address or IP family that no interface has, C(ports) for a
        K3s port in use, C(ranges) for pod or Service ranges that overlap the site, C(firewall), C(tunnel), and C(reach)
        for an agent that cannot reach its server. C(flannel) stops a new node whose interface's first static address,
        which flannel takes, is in another subnet. C(routing) warns of a node with no default route, whose host cannot
        reach Services.
      - >-
        B(The GPUs' checks) are C(driver), C(secure_boot), C(nouveau), C(cards), C(fabric), C(toolkit), C(runtime) and
        C(gpus). They also stop a host whose driver would be gone after a reboot, if the run cannot install one.
      - >-
        B(Kernel modules.) Pods need C(overlay) and C(veth). flannel needs C(vxlan) or C(wireguard), and
        C(br_netfilter), C(nf_conntrack), C(xt_comment), C(xt_mark) and C(xt_MASQUERADE). kube-proxy in iptables mode
        needs those five, and C(xt_conntrack), C(xt_addrtype), C(xt_multiport) and C(xt_statistic). iptables needs
        C(nf_tables) and C(nft_compat), or with the legacy back end C(ip_tables), C(iptable_filter) and C(iptable_nat).
        A part that C(k3s_config) turns off needs none, and a kernel with no module list is not checked. A node that has
        joined is never mended, and is stopped only for C(overlay) or flannel's tunnel.
    options:
      preflight_allow_reboot:
        description: >-
          Whether a host may be rebooted, for a Raspberry Pi's cgroups, or to unload nouveau or a driver that was
          removed.
        type: bool
        default: false
      preflight_min_disk_gib:
        description: >-
          The free space that K3s's data folder needs, in GiB. On a node that has joined, less is only a warning.
        type: float
        default: 4
      preflight_max_clock_skew:
        description: How far a host's clock may be from the controller's, in seconds.
        type: float
        default: 120
