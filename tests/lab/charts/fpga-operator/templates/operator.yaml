{{- if or .Values.driver.enabled (index .Values "fpga-discovery" "enabled") }}
{{- fail "the stand-in has no driver container or NFD: set driver.enabled and fpga-discovery.enabled to false" }}
{{- end }}
# As in the real chart: fixed names, a fixed node selector, and no tolerations.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fpga-operator
  labels: &labels {app.kubernetes.io/name: fpga-operator, app.kubernetes.io/instance: {{ .Release.Name }}}
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
      annotations: {chart: {{ quote .Chart.Version }}}
    spec:
      nodeSelector: {inaccel/fpga: enabled}
      containers:
        {{- range $name := list "coral" "daemon" "monitor" "mkrt" "reef" }}
        {{- with index $.Values $name }}
        {{- if not (kindIs "string" .tag) }}{{ fail (printf "%s.tag: got number, want string" $name) }}{{ end }}
        - {name: {{ $name }}, image: "{{ .image }}:{{ .tag }}", imagePullPolicy: {{ .pullPolicy }}}
        {{- end }}
        {{- end }}
      volumes:
        - {name: kubelet, hostPath: {path: /var/lib/kubelet}}
---
apiVersion: v1
kind: Secret
metadata:
  name: fpga-operator
stringData: {license: {{ default "" .Values.license | quote }}}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: inaccel
spec: {attachRequired: false}
