# The whole stack on one machine, with simulated models: docker compose up --build
# Grafana http://localhost:3000, the monitor :9464, Prometheus :9090, Alertmanager :9093.
# Nothing here asks for a password, so every port is on loopback.
name: model-monitor

x-monitor: &monitor
  build: {context: ., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    history: {condition: service_completed_successfully}

x-checks: &checks {interval: 10s, timeout: 10s, retries: 12}

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *checks
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]

  history:  # The past, from which the monitor learns its baselines at once.
    <<: *monitor
    command: [demo, --bootstrap-servers, "kafka:19092", --history-only]
    restart: "no"
    healthcheck: {disable: true}
    depends_on:
      kafka: {condition: service_healthy}

  traffic:
    <<: *monitor
    command: [demo, --bootstrap-servers, "kafka:19092", --traffic-only]
    healthcheck: {disable: true}  # It serves nothing. If it stops, ModelSilent fires.

  monitor:  # The command and the health check are the image's.
    <<: *monitor
    environment:
      KAFKA_BOOTSTRAP_SERVERS: kafka:19092
    ports: ["127.0.0.1:9464:9464"]
    volumes:
      - ./deploy/compose/monitor:/etc/monitor:ro
      - monitor:/var/lib/monitor

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.external-url=http://localhost:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/helm/model-monitor/rules:/etc/prometheus/rules:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *checks
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.external-url=http://localhost:9093
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./deploy/compose/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *checks
      test: [CMD, wget, -qO-, "http://127.0.0.1:9093/-/ready"]

  grafana:
    image: grafana/grafana:11.6.3
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"  # As a viewer. There is no admin, so no default password.
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/compose/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/compose/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/helm/model-monitor/dashboards:/etc/dashboards:ro
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  monitor:
  prometheus:
  alertmanager:
