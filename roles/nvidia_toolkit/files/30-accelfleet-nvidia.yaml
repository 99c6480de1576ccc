---
# Managed by accelfleet.core: pods on this node need no runtimeClassName.
default-runtime: nvidia
