{{/* Short enough for the label that Kubernetes makes from a StatefulSet's name and a hash. */}}
{{- define "monitor.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* With the namespace, so that staging and production never share a job. */}}
{{- define "monitor.job" -}}
{{ .Release.Namespace }}/{{ include "monitor.name" . }}
{{- end -}}

{{- define "monitor.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes `root`, and optionally a `suffix` for the name, `labels` and `annotations`. */}}
{{- define "monitor.metadata" -}}
name: {{ include "monitor.name" .root }}{{ .suffix }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "monitor.selector" .root | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  {{- with .labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}
