---
argument_specs:
  main:
    short_description: Put a cluster back as a backup has it
    description: >-
      Works on running and on re-imaged servers, and keeps the replaced data, sealed, on the controller. A second run
      finishes a killed one, and leaves a finished one alone. The backup role's backup_dir, backup_key_file and
      backup_recipients apply.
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
