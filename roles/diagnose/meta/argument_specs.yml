---
argument_specs:
  main:
    short_description: Gather what support needs into one archive for each cluster
    description:
      - Gathers an archive for each cluster, with mode 0600, also while the API is down. Nothing is changed or written
        on a device. It fails only if nothing of a cluster could be read, and publishes each archive's C(path) in
        C(diagnose_results).
      - Under C(hosts/NAME) are the ends of the journals, the configs of K3s, containerd and NVIDIA's runtime,
        NVIDIA's state, units, disks, routes, and C(facts.json). Under C(cluster) are events, nodes, pods, workloads,
        Services, claims, quotas and ClusterPolicies, up to 20,000 of each, and up to 40 logs of system pods that are
        not ready or have restarted.
      - Key files, token files, kubeconfigs, Secrets, ConfigMaps, tenants' logs, and pods' environment and arguments
        are never copied. Tokens and passwords are masked in configs and logs, as is whatever looks like one. While
        the API answers, so are the values of the cluster's Secrets.
    options:
      diagnose_dest:
        description: The folder on the controller for the archives.
        type: str
        default: ~/accelfleet-diagnosis
      diagnose_max_mib:
        description: >-
          The most that an archive holds, unpacked. Beyond it, the longest files keep only their last lines. A host
          gives at most 4 MiB, and a command that hangs is left after 30 s.
        type: int
        default: 50
