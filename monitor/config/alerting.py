"""Who is told of alerts."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, SecretStr, field_validator

from monitor.config.base import Duration, KeyProblem, Section
from monitor.config.secrets import ConfigPath, Secret
from monitor.times import HOUR, MINUTE, SECOND


def check_url(url: str) -> str:
    """The message never quotes the URL, which may hold a secret."""
    try:
        parts = urlsplit(url := url.strip())
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or re.search(r"\s", url):
        raise ValueError("is not a URL. Write it in full, such as http://localhost:9093.")
    return url


class Target(Section):
    url: Secret
    """It may hold user:password@ for basic authentication."""
    headers: dict[str, Secret] = Field(default_factory=dict)
    """Sent with every request, such as Authorization."""
    ca_file: ConfigPath | None = None
    """The authority that signed the server's certificate, in PEM. By default the system's."""

    @field_validator("url")
    @classmethod
    def _url(cls, url: Secret) -> Secret:
        return SecretStr(check_url(url.get_secret_value())) if isinstance(url, SecretStr) else url


def _url_alone(given: Any) -> Any:
    return {"url": check_url(given)} if isinstance(given, str) else given


_Target = Annotated[Target, BeforeValidator(_url_alone, json_schema_input_type=Target | str)]


class Alerting(Section):
    alertmanagers: list[_Target] = Field(default_factory=list)
    """Every instance, not a load balancer in front of them."""
    webhooks: list[_Target] = Field(default_factory=list)
    """For teams without an Alertmanager: each gets a POST in the format of Alertmanager's webhook."""
    external_url: str | None = None
    """Where people reach the monitor's pages; alerts link there. By default made from `listen`."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Added to every alert, such as {team: risk}."""
    resend: Duration = Field(MINUTE, ge=SECOND, le=15 * MINUTE)
    """How often Alertmanagers hear again of what still fires."""
    webhook_repeat: Duration = Field(4 * HOUR, ge=SECOND)
    """How often webhooks are reminded of what still fires."""

    @field_validator(
        "alertmanagers", "webhooks", mode="before", json_schema_input_type=list[_Target] | _Target
    )
    @classmethod
    def _one_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | dict) else given

    @field_validator("external_url")
    @classmethod
    def _url(cls, url: str) -> str:
        return check_url(url).rstrip("/")

    @field_validator("labels")
    @classmethod
    def _label_names(cls, labels: dict[str, str]) -> dict[str, str]:
        for name in labels:
            if name in ("alertname", "model", "severity"):
                raise KeyProblem(name, "is set by the monitor itself. Remove it.")
            if not re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII):
                raise KeyProblem(name, "is not a label name. Use letters, digits and underscores.")
        return labels
