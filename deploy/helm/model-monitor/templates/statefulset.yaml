{{- $config := fromYaml .Values.config -}}
{{- if $config.Error }}{{ fail (printf "config: is not YAML (%s). Test it with `monitor check`." $config.Error) }}{{ end -}}
{{- $clustered := and (kindIs "map" $config.cluster) $config.cluster.shards -}}
{{- if and (gt (int .Values.replicas) 1) (not $clustered) -}}
{{- fail "replicas: more than 1 would export every model twice and send every alert twice. Add `cluster: {shards: 16}` to the config, or keep 1." -}}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "monitor.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "monitor.name" . }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "monitor.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "monitor.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        {{- /* The rest of the config is reloaded. A change to these restarts the pods. */}}
        checksum/restart: {{ list $config.cluster .Values.secrets.values | toJson | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "monitor.name" . }}
      automountServiceAccountToken: false
      {{- /* A Service named kafka would otherwise set KAFKA_PORT and the like, which the config may read. */}}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: monitor
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/monitor/monitor.yaml, --listen, "0.0.0.0:9464", --state-dir, /var/lib/monitor/state]
          ports:
            - {name: http, containerPort: 9464}
          env: {{- toYaml .Values.env | nindent 12 }}
          {{- with concat .Values.secrets.env (ternary list (list (include "monitor.name" .)) (empty .Values.secrets.values)) }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          startupProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            periodSeconds: 10
            timeoutSeconds: 10
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/monitor, readOnly: true}
            - {name: state, mountPath: /var/lib/monitor}
            - {name: tmp, mountPath: /tmp}
            {{- range $i, $name := .Values.secrets.files }}
            - {name: secret-{{ $i }}, mountPath: /etc/monitor-secrets/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: config, configMap: {name: {{ include "monitor.name" . }}}}
        - {name: tmp, emptyDir: {}}
        {{- range $i, $name := .Values.secrets.files }}
        - {name: secret-{{ $i }}, secret: {secretName: {{ quote $name }}}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if $clustered }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "monitor.selector" . | nindent 14 }}
      {{- end }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.persistence.size }}}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "monitor.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "monitor.selector" . | nindent 6 }}
{{- end }}
