# The text of the config file: --set-file config=monitor.yaml. A change is picked up with no restart.
# The chart sets `listen` and `state_dir` itself. Keep passwords out of it: see `secrets`.
config: |
  kafka:
    bootstrap_servers: kafka:9092
  models:
    - name: example
      task: binary
      predictions: {topic: predictions}
      labels: {topic: labels}

# More than 1 needs `cluster: {shards: N}` in the config.
replicas: 1

image:
  repository: model-monitor  # Build deploy/Dockerfile and push it to your own registry.
  tag: ""                    # By default the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []            # Names of Secrets.

secrets:
  # Existing Secrets whose keys become environment variables, for ${NAME} in the config.
  env: []
  # Existing Secrets to mount, each at /etc/monitor-secrets/NAME/KEY, for {file: PATH} and certificates.
  files: []
  # Environment variables for a Secret that the chart makes. Helm keeps these in the release's history.
  values: {}

env: []  # Further variables, as in a container's `env`.

# Each replica has its own volume, which outlives the release.
persistence:
  size: 10Gi
  storageClass: ""  # By default the cluster's.

resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 2Gi}

serviceAccount:
  annotations: {}  # Such as eks.amazonaws.com/role-arn, for MSK.

# The pages ask for no password. When enabled, only these peers reach them and /metrics.
networkPolicy:
  enabled: false
  from: []  # As in a NetworkPolicy's `ingress.from`. Name Prometheus and your proxy.

# These two need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  alertLabels: {}  # Added to each alert, such as {team: risk}.
  relay: false     # Also send the models' alerts through Prometheus.

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

podAnnotations: {}
podLabels: {}
# Set the three ids to null where the platform assigns them, as OpenShift does.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
affinity: {}
extraVolumes: []       # Such as one that holds a `drift.reference` file.
extraVolumeMounts: []
