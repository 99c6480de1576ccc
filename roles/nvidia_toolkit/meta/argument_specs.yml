---
argument_specs:
  main:
    short_description: Install NVIDIA's driver and container toolkit
    description:
      - >-
        Acts on schedulable nodes with an NVIDIA GPU, and makes NVIDIA's runtime K3s's default there.
      - >-
        B(Other container runtimes.) If K3s has C(docker) or C(container-runtime-endpoint), the host gets the toolkit,
        and stops until you have made NVIDIA's runtime that engine's default. An engine other than Docker, containerd or
        CRI-O only gets a warning. A containerd template must extend K3s's, or name C(nvidia) as the default. Another
        C(default-runtime) stays, and GPU pods then need C(runtimeClassName: nvidia).
      - >-
        B(Boards with NVSwitches) get the Fabric Manager of exactly their driver's version. With NVLink 5, as in HGX
        B200, they also get C(nvlsm) and C(infiniband-diags), and load C(mlx5_ib) and C(ib_umad) at boot. Beside a
        driver of your own, those are yours to install, and preflight checks them.
    options: &options
      nvidia_toolkit_enabled:
        description: Whether to use this host's GPUs. With false it joins as a plain node.
        type: bool
        default: true
      nvidia_toolkit_version:
        description: >-
          The toolkit's exact version on hosts with discrete cards. By default 1.20.0-1, and a newer one that is there
          stays. Jetsons get JetPack's own. So does one that its owner holds.
        type: str
      nvidia_toolkit_install_driver:
        description: Whether to install a driver where there is none. One that is there is never replaced.
        type: bool
        default: true
      nvidia_toolkit_driver_branch:
        description: >-
          The branch to install a missing driver from, 580 or later. By default 580, and 595 on Debian 13 and Ubuntu
          26.04. One that the repository lacks is refused.
        type: raw
      nvidia_toolkit_ignored_cards:
        description: >-
          Cards that are not meant for pods, such as one for the console, by PCI address or ID (`0000:65:00.0`,
          `10de:1cb3`). They have no say in the choice of driver, and are not waited for.
        type: list
        elements: str
        default: []
      nvidia_toolkit_isolation:
        description: >-
          Whether a container gets only the GPUs that the device plugin gives it. That holds for the whole host, and
          cuts off Docker, HAMi and KAI's fractions. Unless it is set, it is on, with a warning where those are found.
          The setting is in /etc/nvidia-container-runtime/config.toml. With false for a whole cluster, its server
          included, the device plugin names GPUs in NVIDIA_VISIBLE_DEVICES and not by mounts.
        type: bool
      nvidia_toolkit_restart_k3s:
        description: >-
          Whether to restart a K3s that has yet to see the runtime. The onboard playbook leaves that to the k3s role.
        type: bool
        default: true
      nvidia_toolkit_repo_url:
        description: Where hosts find the toolkit's packages.
        type: str
        default: https://nvidia.github.io/libnvidia-container
      nvidia_toolkit_driver_repo_url:
        description: Where hosts find the driver's packages.
        type: str
        default: https://developer.download.nvidia.com/compute/cuda/repos
  plan.yml:
    short_description: Work out what the role would do, and change nothing
    options: *options
