---
argument_specs:
  main:
    short_description: Say which clusters are sick, and why
    description:
      - Asks the play's hosts and their clusters, and changes none. It prints a line for each cluster, and each
        problem with its cause and remedy. It fails if a cluster is unhealthy or could not be read. The column GPUS
        has the cards that Ready nodes offer, of those that they should.
      - With an inventory it uses the admin's login over SSH, and tries the store's too. Without one it has only the
        store's token, warns of what that may not read, and sees a full disk only once the kubelet reports pressure.
        Hosts behind a dead gateway are not listed. It leaves out the report's notices, and its rules for tenants'
        pods, metrics, hours and pull secrets.
      - It publishes C(status_results). Each of its C(clusters) has C(name), C(healthy) (true, false or null), its
        figures, and C(problems) with C(kind), C(severity), C(subject), C(cause) and C(remedy). The top-level
        C(problems) belong to no cluster.
    options: &options
      status_clusters:
        description: The clusters to judge, as a list or separated by commas. By default, all.
        type: raw
      status_registered:
        description: With an inventory, also judge the store's clusters that have no host in the run.
        type: bool
        default: false
      status_timeout:
        description: >-
          The seconds that a cluster has to answer a request. Up to 64 are read at once, so dead ones wait together.
          A site that has lost its line within the last minute takes up to 100 s, until ssh gives its connection up.
        type: raw
        default: 20
      status_backup_days:
        description: How old a cluster's last backup may be.
        type: raw
        default: 7
      status_ignore:
        description: Problems to leave out, each as KIND, KIND:CLUSTER or KIND:CLUSTER/SUBJECT. All three take wildcards.
        type: raw
        default: []
      status_prometheus_file:
        description:
          - A file on the controller for the metrics, in Prometheus' text format. It is replaced whole, with mode
            0644, but not by a run of some clusters if it also has others. Its folder must exist.
          - Each name starts with C(accelfleet_). They are C(status_timestamp_seconds), C(clusters), C(problem) and
            C(machines_hourly_cost); by cluster C(cluster_healthy), C(cluster_up), C(cluster_nodes),
            C(cluster_nodes_ready), C(cluster_gpu_cards), C(cluster_gpu_cards_expected), C(cluster_problems),
            C(cluster_last_backup_timestamp_seconds) and C(cluster_login_expiry_timestamp_seconds); and by host
            C(host_disk_free_bytes) and C(host_certificate_left_seconds).
        type: str
      status_notify_secret:
        description: >-
          The name of a secret in the store whose values are Apprise's URLs. Each is told of changes once, which needs
          the right to write to the store. A message may come twice if its run is killed while sending. Check mode
          says what it would send.
        type: str
      status_notify_urls:
        description: Further such URLs, as a list or separated by spaces. Keep them in a vault.
        type: raw
        no_log: true
      status_notify_on:
        description: The least severity to tell of.
        type: str
        choices: [critical, warning]
        default: warning
  registered:
    short_description: Say which of the store's clusters are sick
    description: The same without hosts, for a play on localhost.
    options: *options
