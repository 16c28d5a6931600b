"""Pieces of PromQL that rules and dashboards share."""

import json

from monitor.export.series import Family


def quoted(text: str) -> str:
    """JSON's escapes are all PromQL's too."""
    return json.dumps(text, ensure_ascii=False)


def select(family: Family | str, *matchers: str) -> str:
    return f"{family if isinstance(family, str) else family.name}{{{', '.join(matchers)}}}"
