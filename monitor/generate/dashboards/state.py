"""A model's state in a word or two. It is also why its other panels may be empty."""

from monitor.generate.dashboards.panels import States
from monitor.generate.dashboards.queries import across, first_true, raw

SILENT = "Prometheus has nothing from the monitor"


def model_state(plain: bool = False) -> tuple[str, States]:
    """The query, and the meaning of its values. `plain` is for readers who know no jargon."""
    pairs, predictions = across("model_pairs"), across("model_predictions")
    critical = raw("model_alert_firing", 'severity="critical"')
    known = [
        (f"{critical} == 1", "Critical alert", "Has a problem", "red"),
        (f"{raw('model_alert_firing')} == 1", "Alert", "Needs a look", "orange"),
        (f"{raw('monitor_model_stale')} == 1", "Withheld: monitor is behind", "Figures delayed", "purple"),
        (f"{predictions} + {pairs} == 0", "No traffic", "Not in use", "yellow"),
        (f"{pairs} == 0", "Waiting for labels", "No results in yet", "yellow"),
        (f"{raw('model_baseline_progress')} < 1", "Learning its baseline", "Too new to judge", "blue"),
        (pairs, "No alert", "No problem seen", "green"),
        (raw("model_info"), "No events yet", "Not in use", "yellow"),
    ]
    return first_true([row[0] for row in known]), [(row[2 if plain else 1], row[3]) for row in known]
