---
apiVersion: core.skycluster.io/v1alpha1
kind: ProviderProfile
metadata:
  name: harbour
spec:
  platform: baremetal
  region: halifax
  regionAlias: halifax
  enabled: true
  zones:
    - name: control-room
      defaultZone: true
      enabled: true
      type: edge
    - name: quay
      defaultZone: false
      enabled: true
      type: edge
