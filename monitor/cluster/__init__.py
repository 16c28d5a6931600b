"""Several processes as one monitor, on Kafka's consumer groups."""
