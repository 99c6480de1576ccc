---
argument_specs:
  main:
    short_description: Take nodes with a faulty GPU out of service, and mend them
    description:
      - >-
        Holds and drains a faulty node, resets its card or reboots it, runs verify, and releases it. What only a person
        can mend stays held, with a report for the vendor. It also reads the variables of the role verify.
      - >-
        B(A reset) pauses the GPU Operator's pods on the node, and stops C(nvidia-persistenced) and DCGM's services. For
        a pending row remap it is tried only once, only while no pod has a GPU there, and never with a reboot. If the
        device plugin has withdrawn a card over a program's XID, only the plugin's pod is restarted. A reboot is refused
        if the next boot would lack the driver or K3s's files.
      - >-
        B(Which nodes.) Servers go one at a time after the agents, and are not rebooted if etcd would lose its quorum,
        or while C(upgrade) or C(patch) has another. Where no other node could take the pods, only those with a GPU are
        evicted. A faulty node whose host cannot be read is drained, and waits. A node is only reported if another
        operation holds it, if NVSentinel reports it and it is cordoned or shows no fault, or if its driver is missing
        or its device plugin is down. Someone else's cordon stays.
      - >-
        B(State.) The cause of a hold is in the Node's annotation C(accelfleet.io/turn), and past attempts are in
        C(accelfleet.io/repairs). A node that cordons itself before a restart of K3s sets C(accelfleet.io/gpu-broken),
        and may exceed C(repair_max_nodes). The Lease C(kube-system/accelfleet-repair) keeps runs apart. After a kill,
        another controller waits for it: 20 minutes, or twice the longer timeout.
      - >-
        B(Results) are published as C(repair_results). Each GPU host has C(cluster), C(node), C(faults), C(action),
        C(done) (C(reset), C(reboot) or null), C(message), C(report) and C(report_file). Its C(outcome) is C(healthy),
        C(unknown) (nothing could be read), C(mended), C(held), C(waiting) (over the limit), C(left) (another's, or a
        hold would not help), C(due) (in check mode) or C(failed).
    options:
      repair_allow_reboot:
        description: Whether a host may be rebooted, where its fault asks for that or a reset fails. Hosts may differ.
        type: bool
        default: false
      repair_max_nodes:
        description: >-
          The most nodes of a cluster that repair holds at once, those of earlier runs included. A number, or a share
          of the cluster's GPU nodes, which is rounded down but is at least 1. With 0 it only reports.
        type: raw
        default: 25%
      repair_mended:
        description: >-
          Hosts that a person has seen to. Their past is forgotten, and they are released if they pass. A node that was
          held only for Fabric Manager or a missing module is released without it.
        type: raw
        default: []
      repair_drain_timeout:
        description: The seconds that a node's drain may take.
        type: int
        default: 600
      repair_drain_emptydir:
        description: Whether a drain may evict pods with an emptyDir on disk. Those in kube-system it always may.
        type: bool
        default: false
      repair_drain_bare_pods:
        description: Whether a drain may evict pods that no controller starts again.
        type: bool
        default: false
      repair_ready_timeout:
        description: The seconds that a node gets, after a reset or a reboot, to be Ready and offer its GPUs.
        type: int
        default: 600
      repair_memory_days:
        description: For how many days a reset or a reboot counts towards a fault's coming back twice.
        type: int
        default: 30
      repair_report_dir:
        description: >-
          The folder on the controller for the vendor's reports, which are CLUSTER/NODE.txt there. A report has the
          card's model, serial, UUID, address and slot, the driver, what was tried, and up to 16 faults with 5 log lines
          each. Under AWX, the folder must outlast the job.
        type: str
        default: ~/.local/share/accelfleet/repairs
