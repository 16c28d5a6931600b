"""Proposals as a commented config file."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from monitor.export.table import plain
from monitor.onboarding.proposal import Proposal

_EXAMPLES = {  # An outcome's name, unit, value and direction; an alert's metric and limit.
    "binary": (
        "losses_prevented",
        "dollars",
        "{tp: AMOUNT, fp: -4, fn: 0, tn: 0}",
        "higher",
        "recall",
        "below: 0.7",
    ),
    "multiclass": (
        "time_saved",
        "minutes",
        "CASE WHEN prediction = label THEN 4 ELSE -2 END",
        "higher",
        "accuracy",
        "below: 0.7",
    ),
    "regression": ("cost_of_error", "dollars", "10 * ABS(prediction - label)", "lower", "wape", "above: 0.2"),
}
_ALERTING = """\
# Drift alerts are on by default. To be paged, name your Alertmanager:
# alerting:
#   alertmanagers: [http://localhost:9093]
"""


def config_text(connection: str, proposals: Sequence[Proposal]) -> str:
    """`connection` is the YAML of `kafka` and the like."""
    lines = [
        "# Proposed by `monitor init` from samples. After a change, run `monitor check`.",
        connection.rstrip(),
        "",
        _ALERTING,
        "models:",
    ]
    for proposal in proposals:
        first, *rest = [*_lines(proposal.settings, proposal.comments, ""), *_examples(proposal)]
        lines += [f"  - {first}", *(f"    {line}" for line in rest), ""]
    return "\n".join(lines)


def _lines(settings: Mapping[str, Any], comments: Mapping[str, str], above: str) -> Iterator[str]:
    for key, value in settings.items():
        comment = comments.get(above + key, "")
        comment = f"  # {plain(comment).plain[:200]}" if comment else ""
        if isinstance(value, dict) and value:
            yield f"{scalar(key, expanded=False)}:{comment}"
            yield from (f"  {line}" for line in _lines(value, comments, f"{above}{key}."))
        elif isinstance(value, list) and value:
            yield f"{key}: [{', '.join(map(scalar, value))}]{comment}"
        elif value not in (None, {}, []):
            yield f"{scalar(key, expanded=False)}: {scalar(value)}{comment}"


def scalar(value: object, expanded: bool = True) -> str:
    """As YAML that reads back as it is. In a value, though not in a key, `${` would be `expanded`."""
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(
        r"(?!(true|false|null)$)([a-z_$]|\d+[hd]$)[\w.$-]*(:\d+)?", value, re.IGNORECASE | re.ASCII
    ):
        return value
    text = re.sub(r"\$(?=\{\w+(:-[^}]*)?\})", "$$", value) if expanded else value
    return (
        '"'
        + "".join(f"\\U{ord(c):08x}" if not c.isprintable() else f"\\{c}" if c in '"\\' else c for c in text)
        + '"'
    )


def _examples(proposal: Proposal) -> list[str]:
    name, unit, value, better, metric, limit = _EXAMPLES[proposal.settings["task"]]
    return [
        "# What the model is worth, and limits of your own. Put in your figures:",
        "# outcomes:",
        f"#   - name: {name}",
        f"#     unit: {unit}",
        f"#     value: {value.replace('AMOUNT', proposal.amount or '100')}",
        f"#     better: {better}",
        "# alerts:",
        f"#   - {{name: {metric.title()}Limit, metric: {metric}, {limit}, for: 10m}}",
    ]
