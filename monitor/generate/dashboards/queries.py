"""The PromQL that several dashboards share."""

from monitor.generate.families import all_families, labels_of
from monitor.generate.promql import quoted, select

COMPLETE = 0.99  # Label coverage. Above this, the rest are labels on their way.


def chosen(variable: str) -> str:
    """Grafana's own escaping leaves double quotes as they are. Between backticks they need none."""
    return f"{variable}=~`${{{variable}:regex}}`"


JOB, MODEL, WINDOW = chosen("job"), chosen("model"), chosen("window")


def raw(name: str, *matchers: str) -> str:
    of_model = "model" in labels_of(all_families()[name])
    return select(name, JOB, *[MODEL] * of_model, *matchers)


def merged(expr: str, *labels: str) -> str:
    """Drops `instance`, so that a line goes on when another member takes over the export."""
    return f"max by ({', '.join(labels)}) ({expr})"


def series(name: str, *matchers: str) -> str:
    """A family in the chosen window."""
    labels = labels_of(all_families()[name])
    return merged(raw(name, *[WINDOW] * ("window" in labels), *matchers), *labels)


def in_some_window(expr: str) -> str:
    """The chosen window, or the main one of a model that lacks it."""
    return f"{expr} and on (model, window) ({raw('model_pairs', WINDOW)} or on (model) {raw('model_info')})"


def across(name: str, *matchers: str) -> str:
    """As `series`, for models whose windows may differ."""
    return merged(in_some_window(raw(name, *matchers)), *labels_of(all_families()[name]))


def rate(name: str, *matchers: str) -> str:
    return f"rate({raw(name, *matchers)}[$__rate_interval])"


def tagged(label: str, exprs: dict[str, str]) -> str:
    """Several queries as one, each with its key under `label`."""
    return " or ".join(f'label_replace({e}, "{label}", {quoted(key)}, "", "")' for key, e in exprs.items())


def first_true(conditions: list[str]) -> str:
    """For each model, the place of the first condition that holds."""
    return " or ".join(f"{merged(condition, 'model')} * 0 + {i}" for i, condition in enumerate(conditions))


def projected(*matchers: str) -> str:
    """The projected figure of each outcome for which missing labels make a difference."""
    guess, known = (
        across(f"model_outcome_{figure}", *matchers) for figure in ("projected_per_day", "per_day")
    )
    partial = f"{across('model_label_coverage')} < {COMPLETE}"
    return f"{guess} and abs({guess} / {known} - 1) > 1e-9 and on (model, window) {partial}"


def confirmed(*matchers: str) -> str:
    """A sum of 0 says nothing while there are predictions and none has been counted."""
    counted, idle = across("model_outcome_per_prediction", *matchers), f"{across('model_predictions')} == 0"
    known = across("model_outcome_per_day", *matchers)
    return f"({known} and {counted}) or ({known} and on (model, window) {idle})"


def per_day(*matchers: str) -> str:
    """The figure to show for each outcome."""
    return f"({projected(*matchers)}) or {confirmed(*matchers)}"
