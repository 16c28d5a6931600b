"""The config's JSON Schema, for editors."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from monitor.config.root import Config
from monitor.times import DAY, HOUR, MINUTE, SECOND


def _duration_text(length: int) -> str:
    units = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
    return (
        next(f"{length // size}{unit}" for unit, size in units.items() if length % size == 0)
        if length
        else "0s"
    )


class Strict(GenerateJsonSchema):
    """Each key in its proper form, with its default as one would write it."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        found = super().default_schema(schema)
        default = schema["default_factory"]() if "default_factory" in schema else found.get("default")
        found.pop("default", None)
        if "smhdwy" in str(found.get("anyOf")):  # A length of time: its default and bounds are microseconds.
            found, default = (
                {"anyOf": found["anyOf"]},
                default if default is None else _duration_text(default),
            )
        if isinstance(default, str | int | float) or (isinstance(default, list) and default):
            found["default"] = default
        return found


class _NumbersAsText(Strict):
    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number"]}  # As in `fp: -4`.


def config_schema() -> str:
    schema = Config.model_json_schema(schema_generator=_NumbersAsText)
    for section in (schema, *schema["$defs"].values()):
        for key, given in section["properties"].items():  # Any value may be `${NAME}`, and most may be empty.
            notes = {note: given.pop(note) for note in ("description", "default") if note in given}
            forms = given["anyOf"] if given.keys() == {"anyOf"} else [given]
            empty = [] if key in section.get("required", ()) else [{"type": "null"}]
            section["properties"][key] = notes | {"anyOf": [*forms, {"$ref": "#/$defs/Variable"}, *empty]}
    schema["$defs"]["Variable"] = {"type": "string", "pattern": r"\$\{\w+(:-[^}]*)?\}"}
    head = {"$schema": GenerateJsonSchema.schema_dialect, "title": "model-monitor config"}
    return json.dumps(head | schema | head, indent=2) + "\n"
