"""Digests of what a model's state means, so that a changed config keeps all that means the same."""

from monitor.config.model import Model, Outcome
from monitor.events.formula import ModelFormulas, bare
from monitor.events.mapping import STANDARD
from monitor.state.codec import digest

_OWN = set[str]().union(*STANDARD.values())


def join_identity(model: Model, formulas: ModelFormulas, classes: int = 0) -> str:
    """Changes when the same events would give other pairs. The model then starts afresh.

    Given a number of `classes`, it is as it was before any more were added to the list.
    """
    deciding = (formulas.primary, formulas.observed_when, formulas.weight)
    names = _OWN.union(*(formula.inputs for formula in deciding if formula))
    # Defaults are left out, so that a release which adds a setting does not change any digest.
    parts = model.model_dump(
        mode="json",
        include={"task", "predictions", "labels", "threshold", "classes", "positive", "ordered", "timezone"},
        exclude={"labels": {"lateness"}},
        exclude_defaults=True,
    )
    for side in ("predictions", "labels"):
        fields = parts[side].get("fields", {}).items()
        parts[side]["fields"] = {k: v for k, v in fields if k in names and not (k == v and k in _OWN)}
        parts[side]["topic"] = sorted(getattr(model, side).topics)
        for name in parts[side].keys() & {"primary", "observed_when", "weight"}:
            parts[side][name] = bare(parts[side][name])
    if classes:
        parts["classes"] = parts.get("classes", [])[:classes]
    return digest(parts)


def outcome_identity(outcome: Outcome) -> str:
    return digest([outcome.name, bare(outcome.model_dump(include={"value", "per", "without_model"}))])


def column_meanings(model: Model, formulas: ModelFormulas) -> dict[str, str]:
    """For each column that holds one of the user's fields, a digest of where it is read from."""
    columns = [
        *formulas.prediction_columns,
        *formulas.label_columns,
        *(f"segment:{name}" for name in model.segment_names),
        *(f"feature:{name}" for name in model.features),
    ]
    sides = model.predictions.fields, model.labels.fields
    return {column: digest([fields.get(column.partition(":")[2]) for fields in sides]) for column in columns}
