{{- if and .Values.cdi.nriPluginEnabled (not (and .Values.cdi.enabled .Values.toolkit.enabled)) }}
{{- fail "the NRI plugin needs CDI and the operator's toolkit" }}
{{- end }}
{{- if not (has .Values.mig.strategy (list "none" "single" "mixed")) }}
{{- fail "mig.strategy must be none, single or mixed" }}
{{- end }}
# Its name is fixed, so Helm refuses a second release.
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata:
  name: cluster-policy
spec:
  driver: {{ toJson .Values.driver }}
  toolkit: {{ toJson .Values.toolkit }}
  mig: {{ toJson .Values.mig }}
  migManager: {{ toJson .Values.migManager }}
  devicePlugin: {{ toJson (omit .Values.devicePlugin "image") }}
