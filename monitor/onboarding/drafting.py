"""From the arguments of `monitor init` to a config that is known to load."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from monitor.config.load import parse_config, read_document
from monitor.config.root import Config
from monitor.errors import MonitorError
from monitor.events.topic import UNREADABLE
from monitor.onboarding.proposal import Hints
from monitor.onboarding.proposing import propose
from monitor.onboarding.samples import Sample, sample_file, sample_topics
from monitor.onboarding.survey import Survey, survey
from monitor.onboarding.writing import config_text, scalar
from monitor.sources.files.ordered import topics_by_file

_RECORDS = 100_000  # Of each topic.


class Connection(NamedTuple):
    """The top of the config: as text, which keeps secrets where they are, and as settings."""

    text: str
    document: dict[str, Any]
    path: Path = Path("monitor init")

    @classmethod
    def of(cls, servers: str | None, registry: str | None) -> "Connection":
        document: dict[str, Any] = {"kafka": {"bootstrap_servers": servers or "localhost:9092"}}
        text = f"kafka:\n  bootstrap_servers: {scalar(servers or 'localhost:9092')}"
        text += "" if servers else "  # for `monitor run`; `replay` needs no Kafka"
        if registry:
            document["schema_registry"] = {"url": registry}
            text += f"\nschema_registry:\n  url: {scalar(registry)}"
        return cls(text, document)

    @classmethod
    def from_file(cls, path: Path, output: Path) -> "Connection":
        document = read_document(path)
        if not isinstance(document, dict) or "kafka" not in document or "models" in document:
            raise MonitorError(f"{path}: should hold a `kafka` section and no `models`.")
        if path.parent.resolve() != output.parent.resolve():
            raise MonitorError(
                f"{path}: its paths start at its folder, so write the config there too (--output)."
            )
        return cls(path.read_text(encoding="utf-8-sig", errors="replace"), document, path)


def file_inputs(sources: Sequence[str]) -> list[tuple[str, Path]]:
    """A file that names no topic stands for one of its own name."""
    inputs = []
    for source in sources:
        named = None if Path(source).exists() else re.fullmatch(r"([\w.-]+)=(.+)", source, re.ASCII)
        path = Path(named[2] if named else source).expanduser()
        if not path.is_file():
            raise MonitorError(f"{path}: there is no such file. For a topic, add --bootstrap-servers.")
        stem = re.sub(r"[^A-Za-z0-9_-]+", "-", path.name.partition(".")[0]).strip("-")[:200]
        inputs.append((named[1] if named else stem or "events", path))
    (topic, first), (other, second) = inputs
    if topic == other and not first.samefile(second):
        return [("predictions", first), ("labels", second)]
    return inputs


def draft(connection: Connection, sources: Sequence[Any], hints: Hints) -> tuple[str, Config, list[Sample]]:
    """`sources` are the predictions' and the labels': each a topic, or a topic and its file."""
    topics = [source if isinstance(source, str) else source[0] for source in sources]
    sides = {side: {"topic": topic} for side, topic in zip(("predictions", "labels"), topics, strict=True)}
    bare = parse_config(
        connection.document | {"models": [{"name": "model", "task": "binary", **sides}]}, connection.path
    )
    if isinstance(sources[0], str):
        samples = sample_topics(bare, topics, _RECORDS)
    else:
        samples = [
            sample_file(own, path, bare.limits) for path, own in topics_by_file(sources, topics).items()
        ]
    first, second = (next(sample for sample in samples if topic in sample.topics) for topic in topics)
    predictions = _with_events(survey(first, "prediction"))
    labels = (
        predictions
        if first is second and predictions.envelope != "sagemaker"
        else _with_events(survey(second, "label"))
    )
    proposals = propose(predictions, labels, hints)
    for proposal in proposals:
        for side, topic in zip(sides, topics, strict=True):
            proposal.settings[side]["topic"] = topic
    text = config_text(connection.text, proposals)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "monitor.yaml")).write_text(text, encoding="utf-8")
        return text, parse_config(read_document(path), connection.path), samples


def _with_events(found: Survey) -> Survey:
    if len(found) and len(found) >= found.unreadable.total():
        return found
    for reason, _ in found.unreadable.most_common(1):
        option = " (here, --schema-registry)" if reason == "needs_registry" else ""
        raise MonitorError(f"{found.sample.name}: most records cannot be read: {UNREADABLE[reason]}{option}.")
    raise MonitorError(f"{found.sample.name}: holds no events to go by. Try again once it does.")
