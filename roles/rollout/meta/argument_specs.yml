---
argument_specs:
  main:
    short_description: Change running clusters in waves, each in its window
    description: >-
      upgrade, patch, addons, rotate and onboard read these variables, and take this role's steps between their waves.
      It does nothing alone.
    options:
      rollout_waves:
        description: >-
          In order: names of clusters, inventory patterns, and counts or percentages of the clusters that are to
          change. A size takes them by the order of their names, and at least one. A size at the end is repeated.
          After a name or pattern at the end, the rest go together. A pattern that matches nothing is refused.
        type: raw
        default: [1, 100%]
      rollout_max_failures:
        description: >-
          How many clusters may fail before the later waves are stopped. A node that was down before the change does
          not count. They also stop behind a named wave whose sites are all offline, outside their window or refused.
        type: int
        default: 0
      rollout_soak:
        description:
          - How long a wave must stay healthy before the next begins. A container of a Deployment, StatefulSet or
            DaemonSet may restart once, and each of those must have its pods at the end.
          - Held nodes do not count, nor do workloads that people make meanwhile without Helm. Until a cluster has
            passed, its servers have the file C(/etc/rancher/k3s/unproven.json).
        type: str
        default: 2m
      rollout_window:
        description:
          - When a change to a site may begin, such as V(Sat,Sun 02:00-05:00 Europe/Oslo), V(Mon-Fri 22:00-04:00
            America/Toronto), which runs into the next morning, or V(02:00-03:00; Sun UTC). The time zone is required.
          - Set it on any of the site's hosts, or in the column C(window). If they have several, all must be open.
            C(-e rollout_window=always) overrules all windows. A skipped cluster's result has the reason as C(left).
        type: raw
