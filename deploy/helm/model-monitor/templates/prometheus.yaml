{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "monitor.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "monitor.selector" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "monitor.job" . }}}
        {{- /* A pod's address changes when it restarts, and its name does not. */}}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
{{- end }}
{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $labels := merge (dict) .alertLabels (dict "namespace" $.Release.Namespace) }}
{{- $job := printf "job=%q" (include "monitor.job" $) }}
{{- $groups := list }}
{{- range ternary (list "model-monitor" "model-monitor-relay") (list "model-monitor") .relay }}
{{- $file := $.Files.Get (printf "rules/%s.yml" .) | replace `job="model-monitor"` $job | fromYaml }}
{{- $groups = concat $groups $file.groups }}
{{- end }}
{{- range $groups }}{{ range .rules }}{{ $_ := merge .labels $labels }}{{ end }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "monitor.metadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
