apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: nvidia-device-plugin}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nvidia-device-plugin}
    spec:
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      terminationGracePeriodSeconds: 1
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: nvidia-device-plugin-ctr
          image: docker.io/library/busybox:lab
          command: [/usr/bin/python3, /guest/device_plugin.py]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: DEVICE_LIST_STRATEGY, value: {{ quote .Values.deviceListStrategy }}}
            - {name: DEVICE_ID_STRATEGY, value: {{ quote .Values.deviceIDStrategy }}}
          {{- if eq .Values.deviceListStrategy "volume-mounts" }}
          securityContext:
            capabilities: {add: [SYS_ADMIN]}
          {{- end }}
          volumeMounts:
            - {name: usr, mountPath: /usr, readOnly: true}
            - {name: guest, mountPath: /guest, readOnly: true}
            - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
      volumes:
        - {name: usr, hostPath: {path: /usr}}
        - {name: guest, hostPath: {path: /opt/lab/guest}}
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
