---
argument_specs:
  main:
    short_description: Back up each cluster to the controller, and report or renew its certificates
    description:
      - >-
        One archive, sealed with age, holds the datastore, the tokens, and the server's config and files. K3s keeps
        running. The fleet's store is saved too, and without an inventory the playbook saves only that.
      - >-
        B(An archive) is C(CLUSTER-TIME[-LABEL].tar.gz.age), with mode 0600, and gets that name once it is verified.
        C(manifest.json) has the format's version, the cluster, time, K3s version, datastore, the CA's hash, each
        server's config, and checksums. C(snapshot) is the result of C(k3s etcd-snapshot save), or a consistent copy of
        SQLite's C(state.db). C(server-token), C(agent-token), C(node-password), C(config.yaml), C(config.yaml.d/),
        C(registries.yaml) and C(k3s.service.env) are one server's.
      - >-
        C(files/) has what those settings name by an absolute path, such as audit policies and registries' CAs, except
        logs and what is in C(/run). C(data/) has the key that encrypts Secrets, and your manifests, static charts,
        containerd templates and kubelet drop-ins. The two take 500 files of up to 4 MiB each, and 16 MiB in all. The
        summary names each file that is left out, or that only another server has.
      - >-
        B(The store's copy) is C(store-ID-TIME[-LABEL].db.age), in C(backup_dir) or else in
        C(~/.local/share/accelfleet/backups/store). A damaged store fails the run after the clusters' backups, and all
        its earlier copies stay.
      - >-
        B(Results.) An unreachable host fails, but any healthy server is enough for the backup. Its time is noted on
        C(kube-system), for C(status). C(backup_clusters) has each cluster's C(backup) (C(path), C(datastore),
        C(version), C(notes)), C(expiring), C(renewed) and C(failed). C(backup_stores) is a list of C(location),
        C(path), C(notes) and C(failed).
    options: &options
      backup_dir:
        description: >-
          The folder on the controller. By default, ~/.local/share/accelfleet/backups/CLUSTER. Clusters may share one.
        type: str
      backup_label:
        description: A word to end the archive's name with.
        type: str
        default: ""
      backup_keep:
        description: >-
          How many backups with this label stay, of each cluster and of the store. With 0, all do. Plain archives count
          too. One that no key opens is never deleted.
        type: int
        default: 0
      backup_key_file:
        description: >-
          The age key that archives are sealed to, which the first backup makes. By default the text in
          ACCELFLEET_BACKUP_KEY, else ~/.config/accelfleet/backup.key. It may not be inside backup_dir.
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
        description: >-
          Whether to renew those, which restarts K3s on their nodes. Servers go one at a time, unhealthy ones first, and
          only if etcd keeps its quorum. If none is healthy, all go together.
        type: bool
        default: false
      backup_timeout:
        description: Seconds that a node gets to start again.
        type: int
        default: 300
  store_only:
    short_description: Back up the store, and no cluster
    description: For a play on localhost. It fails if there is no store.
    options: *options
