{{- define "operand" }}
runtimeClassName: nvidia
terminationGracePeriodSeconds: 1
# The real operator follows the labels that NFD's workers set, so it reaches the nodes that they do.
nodeSelector: {{ toJson (index .Values "node-feature-discovery" "worker" "nodeSelector") }}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: nvidia.com/gpu.deploy.operands, operator: NotIn, values: ["false"]}
tolerations: {{ toJson .Values.daemonsets.tolerations }}
{{- end }}
