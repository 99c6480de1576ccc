---
argument_specs:
  main:
    short_description: Move a cluster to another K3s release
    description:
      - >-
        It also reads the k3s role's k3s_version, k3s_start_timeout, k3s_settle_seconds, k3s_bundle and the variables
        that say where releases are, and the backup role's backup_dir, backup_key_file and backup_recipients.
      - >-
        The drain's variables and C(upgrade_ready_timeout) may differ by host. On a device with cgroup v1, the step to
        1.35 adds C(fail-cgroupv1=false) to the kubelet's arguments. A registered cluster is discovered again
        afterwards, and its extended resources are synced. Devices that are offered only through DRA are not checked.
      - >-
        B(With embedded etcd,) 3.6 is safe only after 3.5.26, which came in C(v1.32.11+k3s3) and is in C(v1.33.7+k3s3).
        3.7, in 1.37, is safe only after 3.6.11, which came in C(v1.36.2+k3s1). It has no flags that begin with
        C(experimental-), so take those out of C(etcd-arg) first.
      - >-
        B(Progress) is kept in the annotation C(accelfleet.io/upgrade), on a Node during its turn and on C(kube-system)
        until all are done, and in C(/etc/rancher/k3s/upgrade.json). The new binary waits as
        C(/usr/local/bin/.k3s-next), and the old one stays as C(.k3s-previous). A later run takes up the held nodes
        first, and keeps the first snapshot. A server whose new binary never started always goes back.
      - >-
        B(Results) are published as C(upgrade_clusters). Each cluster has its target C(version), C(snapshot), C(notes),
        why it was C(left), the hosts that are C(upgraded), C(unchanged) and C(pending), and C(failed) with each host's
        C(msg) and C(code).
    options:
      upgrade_version:
        description: >-
          The release or channel for this run, in place of k3s_version. A cluster's hosts must agree on it. If the
          cluster has passed stable, the target is what its servers run. An upgrade that has begun is finished before a
          channel's newer release is taken up.
        type: raw
      upgrade_batch:
        description: >-
          How many agents are upgraded at once, as a number or as a percentage such as 25%. That is rounded down, but is
          at least 1. Ansible's forks cap it.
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
