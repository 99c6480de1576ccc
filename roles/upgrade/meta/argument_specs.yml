---
argument_specs:
  main:
    short_description: Move a cluster to another K3s release
    description: >-
      It also reads the k3s role's k3s_version, k3s_start_timeout, k3s_settle_seconds, k3s_bundle and the variables that say where releases
      are, and the backup role's backup_dir, backup_key_file and backup_recipients.
    options:
      upgrade_version:
        description: The release or channel for this run, in place of k3s_version.
        type: raw
      upgrade_batch:
        description: How many agents are upgraded at once, as a number or as a percentage such as 25%.
        type: raw
        default: 1
      upgrade_drain:
        description: >-
          Whether a node is drained: always, never, or auto, which spares a node whose pods no other node could take.
        type: raw
        default: auto
      upgrade_drain_timeout:
        description: The seconds that a node's drain may take.
        type: int
        default: 600
      upgrade_drain_emptydir:
        description: Whether a drain may evict pods with an emptyDir on disk. Those in kube-system it always may.
        type: bool
        default: false
      upgrade_drain_bare_pods:
        description: Whether a drain may evict pods that no controller starts again.
        type: bool
        default: false
      upgrade_ready_timeout:
        description: The seconds that a node gets, once K3s has started, to be Ready with the accelerators that it had.
        type: int
        default: 600
      upgrade_snapshot:
        description: Whether to take a snapshot before the first server is changed.
        type: bool
        default: true
      upgrade_verify:
        description: Whether to end with verify, on the nodes that were upgraded, failed it last time or were never tried.
        type: bool
        default: true
