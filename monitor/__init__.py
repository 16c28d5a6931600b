"""Rolling model metrics, their worth and drift alerts, from Kafka to Prometheus."""
