apiVersion: v1
kind: ConfigMap
metadata: {{- include "monitor.metadata" (dict "root" .) | nindent 2 }}
{{ dict "data" (dict "monitor.yaml" .Values.config) | toYaml }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "monitor.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
{{- with .Values.secrets.values }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "monitor.metadata" (dict "root" $) | nindent 2 }}
data:
  {{- range $name, $value := . }}
  {{ quote $name }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
