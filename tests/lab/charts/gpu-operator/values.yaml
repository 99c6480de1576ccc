driver:
  enabled: true
toolkit:
  enabled: true
cdi:
  enabled: true
mig:
  strategy: single
migManager:
  config:
    name: ""
devicePlugin:
  image: docker.io/library/busybox:lab
  env: []
daemonsets:
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule
node-feature-discovery:
  worker:
    nodeSelector: {}
