"""Faults done to real `monitor run` processes on Apache Kafka. docs/faults.md has the method."""
