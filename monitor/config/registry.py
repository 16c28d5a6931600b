"""How to reach a Schema Registry."""

from pathlib import Path

from pydantic import SecretStr, ValidationInfo, field_validator

from monitor.config.base import Section


class SchemaRegistry(Section):
    url: str
    """Such as https://registry:8081; several are separated by commas."""
    username: str | None = None
    password: SecretStr | None = None
    ca_file: Path | None = None
    """The certificates to trust, in place of the usual ones."""
    cert_file: Path | None = None
    """With `key_file`, for mutual TLS."""
    key_file: Path | None = None

    @field_validator("url")
    @classmethod
    def _plain_urls(cls, url: str) -> str:
        if "@" in url:
            raise ValueError("holds a password, which logs would show. Move it to `username` and `password`.")
        if not all(part.strip().startswith(("http://", "https://")) for part in url.split(",")):
            raise ValueError("is not a URL. Start it with http:// or https://.")
        return url

    @field_validator("ca_file", "cert_file", "key_file")
    @classmethod
    def _beside_config(cls, path: Path, info: ValidationInfo) -> Path:
        return (info.context or {}).get("folder", Path()) / path
