---
argument_specs:
  main:
    short_description: Back up each cluster to the controller, and report or renew its certificates
    description: >-
      One archive, sealed with age, holds the datastore, the tokens, and the server's config and files. K3s keeps
      running. The fleet's store is saved too.
    options:
      backup_dir:
        description: The folder on the controller. By default, ~/.local/share/accelfleet/backups/CLUSTER.
        type: str
      backup_label:
        description: A word to end the archive's name with.
        type: str
        default: ""
      backup_keep:
        description: How many backups with this label stay, of each cluster and of the store. With 0, all do.
        type: int
        default: 0
      backup_key_file:
        description: >-
          The age key that archives are sealed to, which the first backup makes. By default the text in
          ACCELFLEET_BACKUP_KEY, else ~/.config/accelfleet/backup.key.
        type: str
      backup_recipients:
        description: Further public keys, of age or SSH, that open each archive.
        type: raw
        default: []
      backup_snapshot:
        description: Whether to back up the clusters and the store. If not, only the certificates are looked at.
        type: bool
        default: true
      backup_certificate_days:
        description: Certificates that expire within this many days are reported. Within 30, they fail their host.
        type: int
        default: 120
      backup_renew_certificates:
        description: Whether to renew those, which restarts K3s on their nodes.
        type: bool
        default: false
      backup_timeout:
        description: Seconds that a node gets to start again.
        type: int
        default: 300
