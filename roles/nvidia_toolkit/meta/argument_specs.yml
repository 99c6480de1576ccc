---
argument_specs:
  main:
    short_description: Install NVIDIA's driver and container toolkit
    description: Acts on schedulable nodes with an NVIDIA GPU, and makes NVIDIA's runtime K3s's default there.
    options: &options
      nvidia_toolkit_enabled:
        description: Whether to use this host's GPUs. With false it joins as a plain node.
        type: bool
        default: true
      nvidia_toolkit_version:
        description: >-
          The toolkit's exact version on hosts with discrete cards. By default 1.20.0-1, and a newer one that is there
          stays. Jetsons get JetPack's own.
        type: str
      nvidia_toolkit_install_driver:
        description: Whether to install a driver where there is none. One that is there is never replaced.
        type: bool
        default: true
      nvidia_toolkit_driver_branch:
        description: >-
          The branch to install a missing driver from, 580 or later. By default 580, and 595 on Debian 13 and
          Ubuntu 26.04.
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
