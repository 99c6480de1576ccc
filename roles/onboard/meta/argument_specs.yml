---
argument_specs:
  main:
    short_description: Take hosts to GPU-ready K3s clusters
    description: >-
      Runs the other roles in order, delivers each cluster's kubeconfig, and ends with a summary that names the hosts
      that failed. It also reads the variables of those roles: preflight, network, nvidia_toolkit, k3s, gpu_operator and
      fpga_operator. A name that is nearly one of theirs gets a warning.
    options:
      onboard_kubeconfig:
        description: The file to put the cluster into. By default, ~/.kube/accelfleet/CLUSTER.yaml.
        type: str
      onboard_kubeconfig_merge:
        description: Whether to add the cluster to your own kubeconfig too.
        type: bool
        default: false
      onboard_kubeconfig_merge_into:
        description: Your own kubeconfig. By default, the first in KUBECONFIG, else ~/.kube/config.
        type: path
      onboard_tunnel_port:
        description: >-
          The local port in the kubeconfig and the tunnel command. By default, one that follows from the cluster's
          name.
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
