"""Passwords and tokens in the config, and keeping them out of every message."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, SecretStr, ValidationInfo

from monitor.config.base import Section
from monitor.errors import ConfigError

_SHORTEST = 6  # Blanking a shorter text wherever it occurs would garble messages, and show what it was.
_revealed: dict[str, None] = {}  # Oldest first.


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    path = (info.context or {}).get("folder", Path()) / path.expanduser()
    return path.absolute()


ConfigPath = Annotated[Path, AfterValidator(_from_config_folder)]
"""A path that, if relative, starts at the config's folder."""


class SecretFile(Section):
    file: ConfigPath
    """Read at each use, so that the secret can be replaced while the monitor runs."""


Secret = SecretStr | SecretFile


def reveal(secret: Secret) -> str:
    if isinstance(secret, SecretStr):
        return conceal(secret.get_secret_value())
    try:
        return conceal(secret.file.read_text(encoding="utf-8-sig").rstrip("\r\n"))
    except (OSError, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8")
        raise ConfigError(f"{secret.file}: cannot read this secret ({cause}).") from None


def conceal(secret: str) -> str:
    """From now on `redact` removes this text."""
    if len(secret) >= _SHORTEST:
        _revealed.pop(secret, None)
        _revealed[secret] = None
        for old in list(_revealed)[:-1000]:  # Tokens come and go.
            _revealed.pop(old, None)
    return secret


def redact(text: str) -> str:
    """For text from a library or a server, which may quote what it was given."""
    for secret in sorted(_revealed, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
