"""Events from Kafka: the readers, and what their offsets say about time and loss."""
