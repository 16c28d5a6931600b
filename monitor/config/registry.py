"""How to reach a Schema Registry."""

from pydantic import field_validator, model_validator

from monitor.config.base import KeyProblem, Section
from monitor.config.secrets import ConfigPath, Secret


class SchemaRegistry(Section):
    url: str
    """Such as https://registry:8081; several are separated by commas."""
    username: str | None = None
    """For basic authentication; on Confluent Cloud, the API key."""
    password: Secret | None = None
    """The password, or `{file: PATH}`."""
    ca_file: ConfigPath | None = None
    """The certificates to trust, in place of the usual ones."""
    cert_file: ConfigPath | None = None
    """The client's certificate, for mutual TLS."""
    key_file: ConfigPath | None = None
    """The key of `cert_file`, if that does not hold it."""

    @field_validator("url")
    @classmethod
    def _plain_urls(cls, url: str) -> str:
        if "@" in url:
            raise ValueError("holds a password, which logs would show. Move it to `username` and `password`.")
        if not all(part.strip().startswith(("http://", "https://")) for part in url.split(",")):
            raise ValueError("is not a URL. Start it with http:// or https://.")
        return url

    @model_validator(mode="after")
    def _complete(self) -> "SchemaRegistry":
        for given, needed in (("username", "password"), ("password", "username"), ("key_file", "cert_file")):
            if getattr(self, given) is not None and getattr(self, needed) is None:
                raise KeyProblem(needed, f"is missing, and `{given}` needs it. Add it.")
        return self
