"""Speed, memory and disk, on Apache Kafka. docs/performance.md has the method and the results."""
