"""A loop that takes records from kafka-python and drops them. Arguments: servers, count, topics."""

import gc
import sys

from kafka import KafkaConsumer, TopicPartition


def main(servers, count, *topics):
    gc.freeze()
    gc.set_threshold(400_000, 5, 5)
    settings = {
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "metrics_enabled": False,
    }
    consumer = KafkaConsumer(bootstrap_servers=servers, **settings)
    consumer.assign(
        [TopicPartition(topic, n) for topic in topics for n in consumer.partitions_for_topic(topic)]
    )
    left = int(count)
    while left:
        left -= sum(map(len, consumer.poll(1000, 10_000).values()))
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
