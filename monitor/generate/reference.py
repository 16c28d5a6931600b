"""The tables of the manual: every key of the config, every family of series and every rule."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from monitor.config.root import Config
from monitor.export.series import Family
from monitor.generate.families import all_families, labels_of
from monitor.generate.rules import own_rules
from monitor.generate.schema import Strict
from monitor.metrics import outcomes
from monitor.metrics.registry import METRICS

Schema = dict[str, Any]
_WORDS = {"string": "text", "boolean": "true or false", "integer": "whole number", "number": "number"}
_FORMATS = {"path": "path", "password": "text", "date-time": "date"}


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines]
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _written(value: Any) -> str:
    return json.dumps(value).replace('"', "")


def _sections(key: Any) -> Iterator[str]:
    """The names of the sections that a key's value may hold."""
    if isinstance(key, dict) and "$ref" in key:
        yield key["$ref"].rpartition("/")[2]
    elif isinstance(key, dict | list):
        for part in key.values() if isinstance(key, dict) else key:
            yield from _sections(part)


def _forms(key: Schema) -> list[str]:
    if "anyOf" in key:
        if "smhdwy" in key["anyOf"][0].get("pattern", ""):
            return ["length of time"]
        forms = list(dict.fromkeys(form for choice in key["anyOf"] for form in _forms(choice)))
        scalars = set(_WORDS.values())
        return ["value", *(form for form in forms if form not in scalars)] if scalars <= {*forms} else forms
    if "$ref" in key:
        return [f"[{name}](#{name.lower()})" for name in _sections(key)]
    if "enum" in key or "const" in key:
        return [f"`{_written(value)}`" for value in key.get("enum") or [key["const"]]]
    if key.get("type") == "array":
        return [f"list of {_either(key['items'])}"]
    if key.get("type") == "object":
        values = key["additionalProperties"]
        return ["map" if values is True else f"map to {_either(values)}"]
    return [_FORMATS.get(key.get("format", ""), _WORDS[key["type"]])]


def _either(key: Schema) -> str:
    forms = _forms(key)
    return f"({', '.join(forms)})" if forms[1:] else forms[0]


def _keys(section: Schema) -> Iterator[Sequence[str]]:
    for name, key in section["properties"].items():
        default = f"`{_written(key['default'])}`" if "default" in key else ""
        most = key.get("maximum", key.get("maxItems"))
        yield (
            f"`{name}`",
            ", ".join([*_forms(key), *([f"at most {most:,g}"] if most else [])]),
            "required" if name in section.get("required", ()) else default,
            key.get("description", ""),
        )


def key_tables() -> str:
    """A table for each section, in the order in which a reader meets them; the models' come first."""
    schema = Config.model_json_schema(schema_generator=Strict)
    found = {"Top level": schema}

    def visit(keys: Any) -> None:
        for name in _sections(keys):
            if name not in found:
                found[name] = schema["$defs"][name]
                visit(found[name]["properties"])

    visit([schema["properties"]["models"], schema["properties"]])
    headings = ("Key", "Takes", "Default", "Meaning")
    return "\n".join(f"### {name}\n\n{_table(headings, _keys(section))}" for name, section in found.items())


def _families(families: Iterable[Family]) -> str:
    rows = [(f"`{family.name}`", _code(labels_of(family)), family.help) for family in families]
    return _table(("Series", "Labels", "Meaning"), sorted(rows))


def series_tables() -> dict[str, str]:
    better = {"lower": "higher", "higher": "lower", None: ""}
    metrics = [
        (f"`{m.family.name}`", f"`{m.by_segment.name}`", ", ".join(m.tasks), better[m.worse], m.help)
        for m in METRICS.values()
    ]
    worth = [(f"`{whole.name}`", f"`{part.name}`", whole.help) for whole, part in outcomes.FAMILIES.values()]
    listed = {name.strip("`") for row in (*metrics, *worth) for name in row[:2]}
    others = [family for name, family in all_families().items() if name not in listed]
    return {
        "metrics": _table(("Series", "By segment", "Tasks", "Better", "Meaning"), metrics),
        "outcomes": _table(("Series", "By segment", "Meaning"), worth),
        "models": _families(family for family in others if family.name.startswith("model_")),
        "service": _families(family for family in others if not family.name.startswith("model_")),
    }


def rule_table() -> str:
    rows = [
        (
            f"[{rule.alert}](../monitor/runbooks/{rule.alert}.md)",
            rule.severity,
            rule.held,
            re.sub(r"\{\{.*?\}\}", "…", rule.summary),
        )
        for rule in own_rules("", 0)
    ]
    return _table(("Alert", "Severity", "After", "Says"), rows)
