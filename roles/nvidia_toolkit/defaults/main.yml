---
# meta/argument_specs.yml describes each of these.
nvidia_toolkit_enabled: true
nvidia_toolkit_version: null
nvidia_toolkit_install_driver: true
nvidia_toolkit_driver_branch: null
nvidia_toolkit_ignored_cards: []
nvidia_toolkit_isolation: null
nvidia_toolkit_restart_k3s: true
nvidia_toolkit_repo_url: https://nvidia.github.io/libnvidia-container
nvidia_toolkit_driver_repo_url: https://developer.download.nvidia.com/compute/cuda/repos
