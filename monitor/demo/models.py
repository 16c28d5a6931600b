"""Three simulated models. Each case is one prediction and, some time later, perhaps its label."""

import math
from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

LONGEST_DELAY = 300  # Seconds.
BAD_VERSION = "v8"


class Case(NamedTuple):
    prediction: dict[str, Any]
    label: dict[str, Any] | None
    delay: float  # Seconds.


def _delay(rng: Random, median: float, spread: float) -> float:
    return min(rng.lognormvariate(math.log(median), spread), LONGEST_DELAY)


def _payment(rng: Random, released: bool) -> Case:
    """The bad version loses the account's age, and takes everyone for a new customer."""
    base_rate, separation = 0.12, 3.0
    fraud = rng.random() < base_rate
    evidence = rng.gauss(separation / 2 if fraud else -separation / 2, 1)
    log_odds = math.log(base_rate / (1 - base_rate)) + separation * evidence
    payment = {
        "version": "v7",
        "amount": round(rng.lognormvariate(3, 0.5), 2),
        "account_age_days": round(rng.lognormvariate(5.2 if fraud else 6, 0.9)),
        "country": rng.choice(("US", "US", "US", "GB", "GB", "DE", "FR", "BR")),
        "channel": rng.choice(("web", "web", "app", "app", "store")),
    }
    # Drawn whatever the version, so that a case's label does not depend on when the release came.
    chosen, noise = rng.random() < 0.7, rng.gauss(0, 4)
    if released and chosen:
        payment |= {"version": BAD_VERSION, "account_age_days": None}
        log_odds = 0.2 * log_odds + 1 + noise
    payment["score"] = round(1 / (1 + math.exp(-log_odds)), 6)
    verdict = {"is_fraud": "disputed" if rng.random() < 0.0005 else fraud}  # No class: it is set aside.
    return Case(payment, verdict if rng.random() < 0.8 else None, _delay(rng, 4, 1.1))


_TEAMS = {"billing": 0.35, "shipping": 0.3, "technical": 0.2, "account": 0.15}
_CLARITY = {"en": 2.5, "es": 2.3, "de": 1.9}


def _ticket(rng: Random, _: bool) -> Case:
    [team] = rng.choices(list(_TEAMS), list(_TEAMS.values()))
    language = rng.choice(("en", "en", "en", "es", "de"))
    clarity = _CLARITY[language]
    odds = {t: share * math.exp(clarity * rng.gauss(clarity * (t == team), 1)) for t, share in _TEAMS.items()}
    total = sum(odds.values())
    ticket = {
        "version": "2.4",
        "probabilities": {name: round(value / total, 6) for name, value in odds.items()},
        "language": language,
        "words": round(rng.lognormvariate(4, 0.6)),
    }
    return Case(ticket, {"closed_by": team}, _delay(rng, 20, 0.7))


_REGIONS = {"north": (35, 12), "coast": (50, 18), "valley": (42, 26)}  # Usual MW and °C.


def _load(rng: Random, _: bool) -> Case:
    region, (usual, warmth) = rng.choice(list(_REGIONS.items()))
    temperature = rng.gauss(warmth, 3)
    expected = usual * rng.uniform(0.6, 1.4) * (1 + 0.02 * (temperature - warmth))
    forecast = {
        "version": "gbm-12",
        "prediction": round(expected, 2),
        "region": region,
        "temperature": round(temperature, 1),
        "load_yesterday": round(expected * rng.gauss(1, 0.08), 2),
    }
    return Case(forecast, {"megawatts": round(expected * rng.gauss(1, 0.03), 2)}, 60)


class Simulated(NamedTuple):
    per_second: int
    case: Callable[[Random, bool], Case]  # The flag says whether the bad release is out.


MODELS = {  # By their names in the config.
    "fraud": Simulated(15, _payment),
    "ticket-routing": Simulated(3, _ticket),
    "power-demand": Simulated(2, _load),
}
