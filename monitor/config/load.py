"""Reads the config file. Every fault becomes a line that names the file, the key and the fix."""

import os
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from monitor.config.base import KeyProblem
from monitor.config.root import Config
from monitor.errors import ConfigError

MAX_VALUES = 300_000  # Aliases can make a small file stand for a huge one.
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*))?\}")
_PLAIN = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,99})",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    """Keeps `NO`, `007` and `12:30` as text, and refuses a key given twice."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{form})$")) for tag, form in _PLAIN.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def load_config(path: Path) -> Config:
    return parse_config(read_document(path), path)


def read_document(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the path given to --config.") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        fix = "Use plain spaces, not tabs or non-breaking ones; give each key once; quote [ ] { } : and #."
        raise ConfigError(f"{path}: line {line}: {error.problem}. {fix}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        problem = str(error).partition("\n")[0]
        raise ConfigError(f"{path}: cannot be read ({problem}). Save it as YAML in UTF-8.") from error


def parse_config(document: Any, path: Path = Path("config")) -> Config:
    """Validators find the config's folder under `folder` in their context."""
    from monitor.config.meaning import check_model  # It needs the formulas and metrics, which import us.

    if not isinstance(document, dict):
        raise ConfigError(f"{path}: holds no settings. It needs at least `models:`; see `monitor init`.")
    try:
        document = _expand(document)
        config = Config.model_validate(document, context={"folder": path.parent})
    except KeyProblem as error:
        raise ConfigError(f"{path}: {error.key}: {error}") from error
    except ValidationError as error:
        raise ConfigError("\n".join(f"{path}: {line}" for line in _explain(error, document))) from None
    for model in config.models:
        try:
            check_model(model)
        except KeyProblem as error:
            raise ConfigError(f"{path}: models.{model.name}.{error.key}: {error}") from error
    return config


def _expand(document: Any) -> Any:
    """Fills in `${NAME}` and `${NAME:-fallback}`. What the environment holds stays text."""
    budget = iter(range(MAX_VALUES))

    def walk(node: Any, key: str, depth: int) -> Any:
        if next(budget, None) is None or depth > 32:
            raise KeyProblem(key[:80], "the config is too large or too deep. Check its YAML aliases.")
        if isinstance(node, dict):
            return {k: walk(v, f"{key}.{k}".lstrip("."), depth + 1) for k, v in node.items()}
        if isinstance(node, list):
            return [walk(v, f"{key}[{i}]", depth + 1) for i, v in enumerate(node)]
        if not isinstance(node, str):
            return node

        def value(match: re.Match[str]) -> str:
            escaped, name, fallback = match.groups()
            if escaped:
                return match[0][1:]
            if (found := os.environ.get(name, fallback)) is None:
                raise KeyProblem(key, f"the environment has no {name}. Set it, or write ${{{name}:-value}}.")
            return found

        return _VARIABLE.sub(value, node).encode(errors="backslashreplace").decode()

    return walk(document, "", 0)


def _explain(error: ValidationError, document: Any) -> list[str]:
    """One line a key. Of a value that fits none of several forms, the closest form speaks."""
    found: dict[str, str] = {}
    for details in sorted(error.errors(), key=lambda e: e["type"] != "value_error"):
        found.setdefault(*_describe(details, document))
    deepest = [key for key in found if not any(other.startswith((f"{key}.", f"{key}[")) for other in found)]
    return [f"{key}: {found[key]}" for key in deepest]


def _describe(details: ErrorDetails, node: Any) -> tuple[str, str]:
    key = ""
    for part in details["loc"]:  # Parts that the document does not have are the names of union members.
        if isinstance(node, list) and isinstance(part, int):
            node = node[part]
            named = key == ".models" and isinstance(node, dict) and "name" in node
            key += f".{node['name']}" if named else f"[{part}]"
        elif isinstance(node, dict) and part in node:
            node, key = node[part], f"{key}.{part}"
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, KeyProblem):
        key += f".{cause.key}"
    if details["type"] == "missing":
        last = details["loc"][-1]
        return f"{key.removesuffix(f'.{last}')}.{last}".lstrip("."), "is missing. Add it."
    if details["type"] in ("model_type", "dict_type"):
        return key.lstrip("."), "should be a section of `key: value` lines."
    return key.lstrip("."), str(cause) if cause else details["msg"].replace("Input should", "should") + "."
