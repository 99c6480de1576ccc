# The stand-in has no driver or toolkit container, so a host without its own stays without.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nvidia-device-plugin-daemonset
spec:
  selector:
    matchLabels: {app: nvidia-device-plugin-daemonset}
  template:
    metadata:
      labels: {app: nvidia-device-plugin-daemonset}
    spec:
      {{- include "operand" . | indent 6 }}
      containers:
        - name: nvidia-device-plugin
          image: {{ .Values.devicePlugin.image }}
          command: [/usr/bin/python3, /guest/device_plugin.py]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            {{- range .Values.devicePlugin.env }}
            - {{ toJson . }}
            {{- end }}
          securityContext:
            # What the NVIDIA runtime takes for privileged.
            capabilities: {add: [SYS_ADMIN]}
          volumeMounts:
            - {name: usr, mountPath: /usr, readOnly: true}
            - {name: guest, mountPath: /guest, readOnly: true}
            - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
            {{- if .Values.migManager.config.name }}
            - {name: mig-config, mountPath: /mig-parted-config}
            {{- end }}
      volumes:
        - {name: usr, hostPath: {path: /usr}}
        - {name: guest, hostPath: {path: /opt/lab/guest}}
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
        {{- with .Values.migManager.config.name }}
        - {name: mig-config, configMap: {name: {{ quote . }}}}
        {{- end }}
