"""Where records come from: Kafka and files."""
