---
argument_specs:
  main:
    short_description: Make a cluster's GPUs schedulable
    description:
      - >-
        Installs NVIDIA's GPU Operator for discrete cards and its device plugin for Jetsons, and waits until each GPU
        node advertises its devices.
      - >-
        B(A node is ready) when it advertises as many cards as the host has, and the operator's validator has passed. A
        shared card counts once, and one in MIG mode needs a slice. The validator's CUDA sample needs Turing and driver
        580. With an older card or driver its pod keeps failing in C(cuda-validation), which harms nothing and is not
        waited for.
      - >-
        B(Someone else's software) is a ClusterPolicy, a GPUCluster, a DRA driver, or any DaemonSet that registers
        NVIDIA's GPUs. A release is ours if its values have C(managedBy: accelfleet.core), or are those that releases up
        to 0.4.0 gave it. If another installer's server does not answer, its GPU hosts are left for the next run. Beside
        someone else's Node Feature Discovery, ours is not installed. Keep the operator off a node with the label
        C(nvidia.com/gpu.deploy.operands=false) then.
      - >-
        B(Our values) use the C(mixed) MIG strategy, and a node that joins keeps its partitions. The Deployments of the
        operator and of NFD may run on the gateway, so that a site's only worker can be drained.
    options:
      gpu_operator_chart_version:
        description: The exact version of the gpu-operator chart. By default v26.7.0, and a newer one that is installed stays.
        type: str
      gpu_operator_chart_repo:
        description: Its repository.
        type: str
        default: https://helm.ngc.nvidia.com/nvidia
      gpu_operator_values:
        description: >-
          Values for it, merged over the role's. devicePlugin.env, migManager.env, and the tolerations of the operator
          and of NFD's master and collector are added to the role's. Any other list replaces the role's.
        type: dict
        default: {}
      gpu_operator_mig_config_map:
        description: The ConfigMap of MIG layouts. It is made once and never overwritten.
        type: str
        default: accelfleet-mig-config
      gpu_operator_mig_reboot:
        description: >-
          Whether the MIG manager may reboot a node to switch MIG on or off. An A100 or A30 needs that in a virtual
          machine that may not reset it, as in most clouds.
        type: bool
        default: false
      gpu_operator_time_slices:
        description: >-
          For a host or group, how many pods may share each of its cards, MIG slices or its Jetson's GPU, up to 64.
          They take turns, and each can fill the memory.
        type: int
        default: 1
      gpu_operator_take_over:
        description: >-
          Whether to replace the values of someone else's release gpu-operator with ours, or to install ours although
          another device plugin serves other nodes. `--check --diff` shows the values.
        type: bool
        default: false
      gpu_operator_jetson_chart_version:
        description: The exact version of the nvidia-device-plugin chart. By default 0.20.0, and a newer one stays.
        type: str
      gpu_operator_jetson_chart_repo:
        description: Its repository.
        type: str
        default: https://nvidia.github.io/k8s-device-plugin
      gpu_operator_jetson_values:
        description: Values for it, merged over the role's.
        type: dict
        default: {}
      gpu_operator_jetson_take_over:
        description: As gpu_operator_take_over, for the release nvidia-device-plugin.
        type: bool
        default: false
      gpu_operator_timeout:
        description: Seconds that GPU nodes get to advertise their devices and pass the operator's validator.
        type: int
        default: 900
      gpu_operator_helm_version:
        description: The Helm to download if the controller has no Helm 3.
        type: str
        default: v3.19.0
      gpu_operator_helm_url:
        description: Where to download it.
        type: str
        default: https://get.helm.sh
      gpu_operator_cache_dir:
        description: Where the controller keeps downloads. By default, ~/.cache/accelfleet.
        type: path
