apiVersion: v2
name: model-monitor
description: Rolling model metrics, their worth and drift alerts, from Kafka to Prometheus
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
