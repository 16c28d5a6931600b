"""The demo's config, which is config/demo.yaml."""

from pathlib import Path
from typing import Any

import yaml

from monitor.config.kafka import Kafka
from monitor.config.load import parse_config
from monitor.config.root import Config

_PACKAGED = Path(__file__).with_name("demo.yaml")  # A wheel has its copy of config/demo.yaml here.
CONFIG = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[2] / "config" / "demo.yaml"


def demo_config(kafka: dict[str, Any], suffix: str = "", **top: str) -> tuple[Config, Kafka]:
    """`suffix` goes on the names of the topics and of the group."""
    document = yaml.safe_load(CONFIG.read_bytes()) | top
    document["kafka"] |= kafka | {"group": document["kafka"]["group"] + suffix}
    for model in document["models"]:
        for kind in ("predictions", "labels"):
            model[kind]["topic"] += suffix
    config = parse_config(document, Path("demo"))
    assert config.kafka
    return config, config.kafka
