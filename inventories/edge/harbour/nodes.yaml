---
# The only device with a public address. It becomes the K3s server.
apiVersion: core.skycluster.io/v1alpha1
kind: DeviceNode
metadata:
  name: harbour-gate
  annotations:
    accelfleet.io/ssh-port: "2222"
spec:
  providerRef: harbour
  deviceSpec:
    type: gateway
    zone: control-room
    publicIp: 203.0.113.40
    privateIp: 198.51.100.1
    auth:
      username: ops
---
apiVersion: core.skycluster.io/v1alpha1
kind: DeviceNode
metadata:
  name: harbour-crane-camera
  labels:
    example.com/duty: vision
spec:
  providerRef: harbour
  deviceSpec:
    type: worker
    zone: quay
    privateIp: 198.51.100.21
    auth:
      username: nvidia
    configs:
      name: Jetson Orin NX
      vcpus: 8
      ram: 16GB
      gpu:
        enabled: true
        manufacturer: NVIDIA
        model: OrinNX
        count: 100
        unit: TOPS
---
apiVersion: core.skycluster.io/v1alpha1
kind: DeviceNode
metadata:
  name: harbour-trainer
spec:
  providerRef: harbour
  deviceSpec:
    type: worker
    zone: control-room
    privateIp: 198.51.100.31
    auth:
      username: ops
    configs:
      vcpus: 48
      ram: 256GB
      gpu:
        enabled: true
        manufacturer: NVIDIA
        model: L40S
        count: 4
        memory: 48GB
