apiVersion: v1
kind: Service
metadata: {{- include "monitor.metadata" (dict "root" .) | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "monitor.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9464, targetPort: http}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "monitor.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "monitor.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
      from:
        - podSelector:
            matchLabels: {{- include "monitor.selector" . | nindent 14 }}
        {{- with .Values.networkPolicy.from }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
