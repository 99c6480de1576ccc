---
argument_specs:
  main:
    short_description: Put a cluster back as a backup has it
    description:
      - >-
        Works on running and on re-imaged servers, and keeps the replaced data, sealed, on the controller. A second run
        finishes a killed one, and leaves a finished one alone. The backup role's backup_dir, backup_key_file and
        backup_recipients apply.
      - >-
        B(Limits.) An archive may have 700 members: a snapshot of 32 GiB, and other files of 4 MiB each and 32 MiB in
        all. The controller needs room for it, and for the replaced data, in C(TMPDIR).
      - >-
        B(What the servers get.) The K3s release is the binary that C(upgrade) kept, or comes from C(k3s_bundle) or a
        download. The ranges, DNS settings and C(secrets-encryption) are the backup's. A re-imaged server gets its
        config from the backup, its firewall rules and the SELinux policy. The backup's other files are written only
        where they are missing. A SQLite backup moves to etcd if there are now several servers.
      - >-
        B(Other nodes.) An agent that was re-imaged and onboarded since the backup comes back. One without K3s is left
        for C(onboard). A Node that the inventory no longer has stays until you delete it.
      - >-
        B(Progress) is kept in C(/var/lib/accelfleet/restore). Until the snapshot is loaded, a stopped server refuses to
        start, even after a reboot, and the next run starts over. After that, the next run keeps what has been written
        since. The replaced data waits in C(DATA_DIR/before-restore-TIME), and stays there if it cannot be sealed on the
        controller.
      - >-
        B(Results) are published as C(restore_result), with C(cluster), C(path), C(replaced), C(failed), and C(state):
        C(restored), C(already_restored), C(unfinished), C(refused) or C(planned).
    options:
      restore_confirm:
        description: The name of the cluster whose data is to be replaced. Other clusters are left alone.
        type: raw
      restore_from:
        description: An archive, a folder whose newest archive counts, or latest for the newest in backup_dir.
        type: str
        default: latest
      restore_without:
        description: Servers that cannot be reached, and that you will keep from coming back with the old data.
        type: raw
        default: []
      restore_again:
        description: Whether to load a backup that the cluster was already restored from, and lose the writes since.
        type: bool
        default: false
      restore_other_cluster:
        description: Whether to take over hosts that belong to a cluster with another certificate authority.
        type: bool
        default: false
      restore_timeout:
        description: Seconds for loading the snapshot, for each start of K3s, and for the nodes to be Ready.
        type: int
        default: 300
      restore_verify:
        description: Whether to end with verify, on the nodes that were restored, failed it last time or were never tried.
        type: bool
        default: true
