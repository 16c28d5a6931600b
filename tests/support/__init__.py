"""Real components for tests and benchmarks: Kafka, Prometheus, Alertmanager and the service itself."""
