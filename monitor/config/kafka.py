"""How to reach the brokers."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from monitor.config.alerting import check_url
from monitor.config.base import KeyProblem, Section
from monitor.config.secrets import ConfigPath, Secret

# Exact numbers rest on these, so `options` may not change them. Either client's spelling, with `_` for `.`.
_FIXED_OPTIONS = {
    "allow_auto_create_topics",
    "auto_offset_reset",
    "bootstrap_servers",
    "enable_auto_commit",
    "enable_partition_eof",
    "group_id",
    "isolation_level",
    "kafka_client",
    "key_deserializer",
    "value_deserializer",
}
_SASL_KEYS = {
    "OAUTHBEARER": {"token", "token_url", "client_id", "client_secret", "scope", "extensions"},
    "AWS_MSK_IAM": {"region"},
}


class Tls(Section):
    ca_file: ConfigPath | None = None
    """The authority that signed the brokers' certificates, in PEM. By default the system's."""
    cert_file: ConfigPath | None = None
    """For mutual TLS: the monitor's own certificate, in PEM."""
    key_file: ConfigPath | None = None
    """Its key, unless `cert_file` holds that too."""
    key_password: Secret | None = None
    """If the key is encrypted."""
    check_hostname: bool = True
    """Whether a broker's certificate must name its host."""

    @model_validator(mode="after")
    def _complete(self) -> "Tls":
        if (self.key_file or self.key_password) and not self.cert_file:
            raise KeyProblem("cert_file", "is missing. A key needs its certificate.")
        return self


class Sasl(Section):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]
    """How the monitor proves who it is."""
    username: str | None = None
    """For PLAIN and SCRAM."""
    password: Secret | None = None
    """For PLAIN and SCRAM: text, usually ${NAME}, or {file: PATH}."""
    token: Secret | None = None
    """OAUTHBEARER: a token that something else obtains, usually as {file: PATH}."""
    token_url: str | None = Field(None, repr=False)
    """OAUTHBEARER: where to obtain tokens with `client_id` and `client_secret`."""
    client_id: str | None = None
    """OAUTHBEARER: the monitor's name at `token_url`."""
    client_secret: Secret | None = None
    """OAUTHBEARER: its secret there."""
    scope: str | None = None
    """OAUTHBEARER: the scope to ask for."""
    extensions: dict[str, str] = Field(default_factory=dict)
    """OAUTHBEARER: SASL extensions, such as Confluent Cloud's logicalCluster."""
    region: str | None = Field(None, pattern=r"^[a-z0-9-]+$")
    """AWS_MSK_IAM: by default the region of the AWS environment."""

    @field_validator("mechanism", mode="before")
    @classmethod
    def _any_case(cls, given: Any) -> Any:
        return given.upper() if isinstance(given, str) else given

    @field_validator("token_url")
    @classmethod
    def _url(cls, url: str) -> str:
        return check_url(url)

    @model_validator(mode="after")
    def _complete(self) -> "Sasl":
        allowed = _SASL_KEYS.get(self.mechanism, {"username", "password"})
        for key in sorted(self.model_fields_set - allowed - {"mechanism"}):
            raise KeyProblem(key, f"is not for {self.mechanism}. Remove it.")
        needed = {
            "OAUTHBEARER": [] if self.token else ["token_url", "client_id", "client_secret"],
            "AWS_MSK_IAM": [],
        }.get(self.mechanism, ["username", "password"])
        for key in needed:
            if getattr(self, key) is None:
                raise KeyProblem(key, f"is missing. {self.mechanism} needs {', '.join(needed)}.")
        if self.token and self.token_url:
            raise ValueError("give either `token` or `token_url`.")
        return self


class Kafka(Section):
    bootstrap_servers: str | list[str]
    """HOST:PORT of one or more brokers."""
    group: str = Field("model-monitor", min_length=1)
    """The consumer group under which lag tools find the monitor's offsets."""
    client: Literal["kafka-python", "confluent"] = "kafka-python"
    """`confluent` is librdkafka, and needs the extra of that name."""
    tls: Tls | bool | None = None
    """By default on with `sasl`, so that no password travels in the clear, and otherwise off."""
    sasl: Sasl | None = None
    """Credentials for the brokers."""
    dead_letter_topic: str | None = None
    """Records that could not be used are copied here, with the reason in headers."""
    options: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Passed to the client."""

    @property
    def servers(self) -> str:
        return ",".join(_addresses(self.bootstrap_servers))

    @property
    def encryption(self) -> Tls | None:
        if isinstance(self.tls, Tls):
            return self.tls
        return Tls() if self.tls or (self.tls is None and self.sasl) else None

    @field_validator("bootstrap_servers")
    @classmethod
    def _hosts_and_ports(cls, given: str | list[str]) -> str | list[str]:
        for address in _addresses(given) or [""]:
            found = re.fullmatch(r"([\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?", address, re.ASCII)
            if not found or int(found[2] or 0) > 65535:
                raise ValueError("write each broker as HOST:PORT, such as kafka-1:9092.")
        return given

    @field_validator("options")
    @classmethod
    def _not_fixed(cls, options: dict[str, Any]) -> dict[str, Any]:
        for key in options:
            if key.replace(".", "_") in _FIXED_OPTIONS:
                raise KeyProblem(key, "is set by the monitor itself. Remove it.")
        return options


def _addresses(given: str | list[str]) -> list[str]:
    """Consoles often show an address with its listener's name in front, as in SASL_SSL://host:9092."""
    parts = re.split(r"[,\s]+", given if isinstance(given, str) else ",".join(given))
    return [part.rpartition("://")[2] for part in parts if part]
