---
# An edge site as manifests. Its addresses are reserved for documentation: put in your own.
plugin: accelfleet.core.devices
manifests: [harbour/]
# Without this, and with no Secret among the manifests, ssh chooses the key.
# private_key_file: ~/.ssh/harbour
keyed_groups:
  - key: accelfleet_device.configs.gpu.model
    prefix: gpu
