---
argument_specs:
  main:
    short_description: Take hosts to GPU-ready K3s clusters
    description:
      - >-
        Runs the roles preflight, network, nvidia_toolkit, k3s, gpu_operator and fpga_operator, delivers each cluster's
        kubeconfig and registers it, and then runs addons and verify. It reads the variables of all those roles. A
        variable whose name is nearly one of theirs, or is unknown and has one of their prefixes, gets a warning unless
        another variable uses it.
      - >-
        B(Check mode) works on bare and on running hosts. It downloads nothing, and hides secret files in the diff. ssh
        still remembers new host keys.
      - >-
        B(Several sites) take each step together. One that has had a timeout, or has kept the others waiting for a
        minute, continues after them. That is judged between steps.
      - >-
        B(In your own play,) the roles need C(become: true), the linear strategy, no C(serial), and hosts in
        C(k3s_servers) and C(k3s_agents). To leave hosts out, use C(--limit), or a C(when) on C(include_role).
      - >-
        B(Results) are published with C(set_stats) as C(onboard_clusters). Each cluster has its C(ready) hosts, its
        C(failed) ones with C(msg) and C(code), and its C(gpus), C(fpgas), C(version), C(kubeconfig) and C(tunnel). It
        has C(awaits_cni) while the nodes wait for your CNI. A code is C(invalid_input), C(not_found), C(conflict),
        C(unreachable), C(refused) or C(timeout).
    options:
      onboard_kubeconfig:
        description: >-
          The file to put the cluster into. By default, ~/.kube/accelfleet/CLUSTER.yaml. It has mode 0600. A relative
          path counts from the folder that you run in.
        type: str
      onboard_kubeconfig_merge:
        description: >-
          Whether to add the cluster to your own kubeconfig too. Its entries and current context stay, and a name that
          is taken gets a number. Comments are lost, so the file is first copied to config.before-accelfleet.
        type: bool
        default: false
      onboard_kubeconfig_merge_into:
        description: Your own kubeconfig. By default, the first in KUBECONFIG, else ~/.kube/config.
        type: path
      onboard_tunnel_port:
        description: >-
          The local port in the kubeconfig and the tunnel command. By default, one that follows from the cluster's name.
          That avoids the ports of the inventory's other clusters and of the files in ~/.kube/accelfleet. A delivered
          kubeconfig keeps its port.
        type: int
      onboard_register:
        description: Whether to end by registering each cluster in the store and discovering it.
        type: bool
        default: true
      onboard_purposes:
        description: What the store's token may do on the cluster, beside discovery and its own renewal.
        type: raw
        default: [projects, mig_read]
      onboard_take_over:
        description: Whether to make this the store that grants the cluster, although another has marked it.
        type: bool
        default: false
      onboard_verify:
        description: Whether to end with verify, on the nodes that have changed, failed it last time or were never tried.
        type: bool
        default: true
