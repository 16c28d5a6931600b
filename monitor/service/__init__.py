"""`monitor run`: the loop that drives the pipeline from Kafka, and what it says of itself."""
