"""Each example in config/ on seeded events, against figures worked out here or by scikit-learn."""

from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics

HOUR, DAY = 3600, 86400
NOW = int(datetime(2026, 6, 1, tzinfo=UTC).timestamp())
EXAMPLES = sorted({path.stem for path in (Path(__file__).parents[2] / "config").glob("*.yaml")} - {"demo"})


def thresholds_firing(snapshot):
    return {transition.alert for transition in snapshot.firing} & {a.name for a in snapshot.model.alerts}


def evenly(n, first_day, last_day):
    """Times between so many days ago."""
    return np.linspace(NOW - first_day * DAY, NOW - last_day * DAY, n, endpoint=False).astype(int) + 1


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_events_shown_in_the_comment_are_accepted(example, replayed, shown_events):
    snapshot = replayed(example, shown_events(example))
    for kind in ("prediction", "label"):
        assert snapshot.value("monitor_events_total", kind=kind, result="accepted") == 1


def test_card_fraud(replayed, rng):
    n = 1500
    time, amount, holdout = evenly(n, 45, 0), rng.uniform(5, 500, n).round(2), rng.random(n) < 0.2
    fraud = rng.random(n) < 0.3
    score = np.where(fraud, rng.uniform(0.7, 1, n), rng.uniform(0, 0.9, n))
    blocked = score >= 0.8
    seen = ~blocked | holdout
    scored = [
        {"payment": {"id": i, "amount": amount[i], "country": "DE"}, "env": "prod", "score": score[i]}
        | {"holdout": bool(holdout[i]), "version": "v7", "timestamp": int(time[i])}
        for i in range(n)
    ]
    ignored = [e | {"version": "v8", "shadow": True, "score": 0.0} for e in scored]
    ignored += [e | {"version": "v9", "env": "test"} for e in scored]
    chargebacks = [
        {"payment_id": i, "fraud": True, "timestamp": int(time[i]) + 9 * DAY}
        for i in np.flatnonzero(fraud & seen).tolist()
    ]
    got = replayed(
        "card-fraud", {"payments.scored": scored + ignored, "payments.chargebacks": chargebacks}, NOW
    )

    weight = np.where(blocked, 20, 1) * (seen & (time >= NOW - 37 * DAY) & (time < NOW - 30 * DAY))
    saved = weight @ np.select([blocked & fraud, blocked], [amount + 15, -0.02 * amount])
    lost = weight @ ((~blocked & fraud) * (amount + 15))
    week, losses = {"window": "7d"}, {"window": "7d", "outcome": "fraud_losses"}
    assert got.value("model_recall", **week) == approx(
        metrics.recall_score(fraud, blocked, sample_weight=weight)
    )
    assert got.value("model_outcome_per_day", outcome="losses_prevented", **week) == approx(saved / 7)
    assert got.value("model_outcome_ratio", **losses) == approx(lost / (weight @ amount))
    assert got.value("model_outcome_gain", **losses) == approx(weight @ (fraud * (amount + 15)) - lost)
    assert got.value("model_segment_positive_rate", segment="version", value="v8", **week) == 0
    assert got.value("model_segment_predictions", segment="version", value="v9", **week) is None
    assert blocked[time >= NOW - DAY].mean() > 0.25
    assert thresholds_firing(got) == {"BlockingTooMuch"}


def test_marketing_response(replayed, rng):
    n = 1500
    time, score, letter = evenly(n, 30, 0), rng.uniform(0, 0.5, n), rng.random(n) < 0.5
    sent, total = score >= 0.2, rng.uniform(5, 12, n).round(2)
    ordered = sent & (rng.random(n) < score / 2)
    offers = [
        {"campaign": "spring", "customer": i, "score": score[i], "timestamp": int(time[i])}
        | {"channel": "letter" if letter[i] else "email"}
        for i in range(n)
    ]
    orders = [
        {"coupon": {"campaign": "spring"}, "customer": i, "ordered": True, "total": total[i]}
        | {"timestamp": int(time[i]) + DAY}
        for i in np.flatnonzero(ordered).tolist()
    ]
    got = replayed("marketing-response", {"offers.scored": offers, "orders": orders}, NOW)

    ripe = sent & (time >= NOW - 21 * DAY) & (time < NOW - 14 * DAY)
    profit = 0.3 * total * ordered - np.where(letter, 0.9, 0.05)
    assert got.value("model_precision", window="7d") == approx(ordered[ripe].mean())
    assert got.value("model_recall", window="7d") is None
    assert got.value("model_outcome", window="7d", outcome="campaign_profit") == approx(profit[ripe].sum())
    spared = (letter & ~sent & (time >= NOW - 7 * DAY)).sum()
    assert got.value("model_outcome_gain", window="7d", outcome="postage") == approx(0.9 * spared)
    assert profit[ripe & letter].mean() < 0 < profit[ripe & ~letter].mean()
    assert thresholds_firing(got) == {"LettersLoseMoney"}


def test_ticket_routing(replayed, rng):
    n, queues = 3000, np.array(["billing", "security", "technical"])
    time, truth, audited = evenly(n, 10, 0), rng.choice(3, n, p=[0.5, 0.1, 0.4]), rng.random(n) < 0.1
    chances = rng.dirichlet([1, 1, 1], n) + np.eye(3)[truth] * np.where(truth == 1, 0.4, 0.8)[:, None]
    chances /= chances.sum(axis=1, keepdims=True)
    routed = [
        {"ticket": f"T-{i}", "queues": dict(zip(queues, chances[i], strict=True)), "timestamp": int(time[i])}
        | {"language": "en", "words": 80}
        for i in range(n)
    ]
    audits = [
        {"ticket": f"T-{i}", "right_queue": queues[truth[i]].title(), "timestamp": int(time[i]) + 6 * HOUR}
        for i in np.flatnonzero(audited)
    ]
    got = replayed("ticket-routing", {"tickets.routed": routed, "tickets.audited": audits}, NOW)

    held = audited & (time + 6 * HOUR >= NOW - 7 * DAY) & (time + 6 * HOUR < NOW)
    right, said = truth[held], chances[held].argmax(axis=1)
    minutes = np.select([right == said, right == 1], [4, -45], -10)
    tickets_a_day = (time >= NOW - 7 * DAY).sum() / 7
    assert got.value("model_macro_f1", window="7d") == approx(metrics.f1_score(right, said, average="macro"))
    assert got.value("model_log_loss", window="7d") == approx(metrics.log_loss(right, chances[held]))
    assert got.value("model_outcome_per_day", window="7d") == approx(minutes.sum() / 7)
    assert got.value("model_outcome_projected_per_day", window="7d") == approx(minutes.mean() * tickets_a_day)
    assert (said[right == 1] == 1).mean() < 0.9
    assert thresholds_firing(got) == {"SecurityTicketsMissed"}


def test_power_demand(replayed, rng):
    def local(time):
        return f"{datetime.fromtimestamp(time, ZoneInfo('America/Chicago')):%Y-%m-%d %H:%M}"

    hours = np.arange(NOW - 10 * DAY, NOW - HOUR, HOUR)
    load = rng.normal(5000, 300, len(hours))
    last_week = load + rng.normal(0, 400, len(hours))
    errors = {1: (0, 30), 24: (-150, 100), 168: (0, 500)}
    forecast = {horizon: load + rng.normal(*error, len(hours)) for horizon, error in errors.items()}
    forecasts, readings = [], []
    for i, hour in enumerate(hours.tolist()):
        which = {"region": "north", "hour": local(hour)}
        forecasts += [
            which
            | {"horizon": f"{ahead}h", "mw": mw[i], "same_hour_last_week": last_week[i]}
            | {"issued": local(hour - ahead * HOUR)}
            for ahead, mw in forecast.items()
        ]
        readings.append(which | {"mw": load[i] - 80, "read": local(hour + HOUR)})
        readings.append(which | {"mw": load[i], "read": local(hour + HOUR + 1800)})
    got = replayed("power-demand", {"demand.forecasts": forecasts, "demand.metered": readings}, NOW)

    held = hours + HOUR >= NOW - 7 * DAY

    def cost(bought):
        short = (load - bought)[held]
        return np.where(short > 0, 120 * short, -25 * short).sum()

    assert got.value("model_pairs", window="7d") == 168
    assert got.value("model_bias", window="7d") == approx((forecast[24] - load)[held].mean())
    for ahead, mw in forecast.items():
        mae = got.value("model_segment_mae", window="7d", segment="variant", value=f"{ahead}h")
        assert mae == approx(metrics.mean_absolute_error(load[held], mw[held]))
    assert got.value("model_outcome_ratio", window="7d") == approx(cost(forecast[24]) / load[held].sum())
    assert got.value("model_outcome_gain", window="7d") == approx(cost(last_week) - cost(forecast[24]))
    assert thresholds_firing(got) == {"Biased"}


def test_storm_severity(replayed, rng):
    n = 120
    time, severity = evenly(n, 200, 5), rng.integers(1, 6, n)
    said = (severity + rng.choice([-2, -1, 0, 1], n, p=[0.1, 0.55, 0.25, 0.1])).clip(1, 5)
    storms = []
    for i in range(n):
        chances = [0.6 if level == said[i] else 0.1 for level in range(1, 6)]
        storms.append(
            {"type": "forecast", "storm": i, "p": chances, "coast": "gulf", "timestamp": int(time[i])}
        )
        storms.append(
            {"type": "survey", "storm": i, "severity": int(severity[i]), "timestamp": int(time[i]) + DAY}
        )
    got = replayed("storm-severity", {"storms": storms}, NOW)

    kappa = metrics.cohen_kappa_score(severity, said, weights="quadratic")
    too_low, too_high = (severity - said).clip(0).sum(), (said - severity).clip(0).sum()
    assert got.value("model_mae", window="all") == approx(np.abs(severity - said).mean())
    assert got.value("model_weighted_kappa", window="all") == approx(kappa)
    assert got.value("model_outcome", window="all", outcome="outage_time_added") == 6 * too_low
    gain = got.value("model_outcome_gain", window="all", outcome="idle_crew_cost")
    assert gain == 8000 * ((5 - severity).sum() - too_high)
    assert (said[severity == 5] == 5).mean() < 0.5
    assert "WorstStormsMissed" in thresholds_firing(got)


def test_airline_turbulence(replayed, rng):
    n = 3000
    time, rough, seats = evenly(n, 8, 0.25), rng.random(n) < 0.1, rng.integers(100, 300, n)
    risk = np.where(rough, rng.uniform(0.25, 1, n), rng.uniform(0, 0.5, n))
    warned, one_in = risk >= 0.3, np.where(rough, 1, 10)
    reported = rng.random(n) < 1 / one_in
    legs = [{"flight": f"XY{i // 5}", "leg": i % 5} for i in range(n)]
    forecasts = [
        legs[i]
        | {"risk": risk[i], "route": "atlantic", "seats": int(seats[i]), "wind_shear": 7.5}
        | {"timestamp": int(time[i])}
        for i in range(n)
    ]
    reports = [
        legs[i]
        | {"air": "rough" if rough[i] else "smooth", "one_in": int(one_in[i])}
        | {"timestamp": int(time[i]) + 2 * HOUR}
        for i in np.flatnonzero(reported)
    ]
    got = replayed(
        "airline-turbulence", {"turbulence.forecasts": forecasts, "turbulence.reports": reports}, NOW
    )

    weight = one_in * (reported & (time + 2 * HOUR >= NOW - 7 * DAY))
    precision = metrics.precision_score(rough, warned, sample_weight=weight)
    assert got.value("model_precision", window="7d") == approx(precision)
    assert precision < metrics.precision_score(rough[reported], warned[reported]) / 2
    avoided = weight @ (warned * np.where(rough, 12, -1) * seats)
    assert got.value("model_outcome", window="7d", outcome="injury_costs_avoided") == approx(avoided)
    lost = 20 * warned[time >= NOW - 7 * DAY].sum()
    assert got.value("model_outcome", window="7d", outcome="service_time_lost") == lost
    assert thresholds_firing(got) == {"AtlanticFalseAlarms"}
