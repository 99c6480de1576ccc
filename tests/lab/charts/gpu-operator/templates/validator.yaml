# The device plugin does not wait for this check, and it runs once for each start of the pod.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nvidia-operator-validator
spec:
  selector:
    matchLabels: {app: nvidia-operator-validator}
  template:
    metadata:
      labels: {app: nvidia-operator-validator}
    spec:
      {{- include "operand" . | indent 6 }}
      initContainers:
        - name: cuda-validation
          image: {{ .Values.validator.image }}
          command: [vectorAdd]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
          securityContext:
            capabilities: {add: [SYS_ADMIN]}
      containers:
        - name: nvidia-operator-validator
          image: {{ .Values.validator.image }}
          command: [sleep, "2147483647"]
