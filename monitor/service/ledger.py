"""Counts what became of the records, and logs those set aside at a bounded rate."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Collection

from monitor.sources.kafka.dead_letters import DeadLetters, letter
from monitor.sources.kafka.haul import Haul

log = logging.getLogger(__name__)

LINES_A_MINUTE = 5  # For each topic and reason.


class Ledger:
    def __init__(self) -> None:
        self.records: Counter[str] = Counter()
        self.unrouted: dict[str, Counter[str]] = defaultdict(Counter)
        self.rejected: dict[str, Counter[str]] = defaultdict(Counter)
        self._this_minute: Counter[tuple[str, str]] = Counter()
        self._minute_ends = 0.0

    def enter(self, haul: Haul, repeated: Collection[str], dead: DeadLetters | None) -> None:
        """Of `repeated` topics, which others have read already, only a model's own rejections count."""
        for gap in haul.gaps:
            topic, number = gap.partition
            log.error(str(gap), extra={"fields": {"topic": topic, "partition": number, "reason": gap.reason}})
        for topic in haul.records.keys() - repeated:
            self.records[topic] += haul.records[topic]
            self.unrouted[topic].update(haul.unrouted[topic])
        self._turn_minute()
        letters = []
        for rejection in haul.rejections:
            if (record := rejection.record) in haul.refused:
                continue
            haul.refused.add(record)
            topic, number = partition = haul.partition(record)
            if topic in repeated and rejection.model is None:
                continue
            reason = rejection.reason
            self.rejected[topic][reason] += 1
            self._this_minute[topic, reason] += 1
            if self._this_minute[topic, reason] <= LINES_A_MINUTE:
                place = {
                    "topic": topic,
                    "partition": number,
                    "offset": haul.message(record).offset(0),
                    "reason": reason,
                }
                place |= {"model": rejection.model} if rejection.model else {}
                log.warning("A record was set aside: %s.", rejection.detail, extra={"fields": place})
            if dead:
                letters.append(letter(haul.message(record), partition, rejection))
        if dead and letters:
            dead.send(letters)

    def _turn_minute(self) -> None:
        if (now := time.monotonic()) < self._minute_ends:
            return
        for (topic, reason), count in self._this_minute.items():
            if (more := count - LINES_A_MINUTE) > 0:
                fields = {"topic": topic, "reason": reason}
                log.warning("%d more records were set aside in that minute.", more, extra={"fields": fields})
        self._this_minute, self._minute_ends = Counter(), now + 60
