{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
{{- $name := base $path | trimSuffix ".json" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "monitor.metadata" (merge (dict "root" $ "suffix" (print "-" $name)) $.Values.dashboards) | nindent 2 }}
data:
  model-monitor-{{ $name }}.json: {{ $.Files.Get $path | fromJson | toRawJson | quote }}
{{- end }}
{{- end }}
