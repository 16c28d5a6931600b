"""Measures intervals, estimates, input drift, diagnosis and threshold advice on seeded streams.

python -m benchmarks.insight [--seed N] [PART ...]
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import roc_auc_score

from tests.insight import simulate
from tests.insight.coverage import CASES, coverage
from tests.insight.simulate import CAUSES, NET, Run, scored


def intervals(seed):
    for name, case in CASES.items():
        for n in case.sizes:
            found = coverage(case, n, 2000, np.random.default_rng([seed, n]))
            print(
                f"{name}, {n} pairs: " + ", ".join(f"{metric} {share:.1%}" for metric, share in found.items())
            )


def estimates(seed):
    from benchmarks.peers import python_with

    ours, truths = [], []
    with tempfile.TemporaryDirectory() as folder:
        for i in range(90):
            rng, warp = np.random.default_rng([seed, i]), ("none", "overconfident", "bent")[i % 3]
            before = scored(rng, 20_000, warp=warp)
            after = scored(rng, 20_000, rng.uniform(1, 2.6), rng.uniform(-2, 0.5), warp)
            with Run("binary", windows=["24h"]) as run:
                run.feed(0, 7, *before).feed(7, 8, after[0])
                ours.append([run.value("estimated_accuracy"), run.value("estimated_auroc")])
            score = after[0]["score"]
            truths.append([np.mean((score >= 0.5) == after[1]), roc_auc_score(after[1], score)])
            table = {"reference": before[0]["score"], "label": before[1], "analysis": score}
            pl.DataFrame(table).write_csv(Path(folder, f"{i:03}.csv"))
        command = [
            python_with("nannyml==0.13.1", "statsmodels"),
            Path(__file__).with_name("insight_cbpe.py"),
            folder,
        ]
        quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
        theirs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, env=quiet).stdout)
    for name, found in (("model-monitor", ours), ("NannyML CBPE", theirs)):
        for metric, errors in zip(("accuracy", "AUROC"), np.abs(np.subtract(found, truths)).T, strict=True):
            within = f"{(errors <= 0.01).sum()} of {len(errors)} within 0.01"
            print(f"{name}, {metric}: mean error {errors.mean():.4f}, worst {errors.max():.4f}, {within}")


def distances(seed):
    rng, worst = np.random.default_rng(seed), Counter()
    shapes = [lambda x: x, np.exp, lambda x: 1.7e9 + 1000 * x, lambda x: np.floor(x).clip(0), stats.norm.cdf]
    for shape in shapes:
        for shift, scale in ((0, 1), (0.1, 1), (0.5, 1), (0, 1.3), (1.5, 0.7)):
            before, now = shape(rng.normal(0, 1, 20_000)), shape(rng.normal(shift, scale, 5000))
            with Run("regression", windows=["24h"]) as run:
                run.feed(0, 7, {"prediction": before}).feed(7, 8, {"prediction": now})
                found = {m: run.value("feature_drift", measure=m) for m in ("ks", "wasserstein", "js", "psi")}
            worst["ks"] = max(worst["ks"], abs(found["ks"] - stats.ks_2samp(before, now).statistic))
            gap = abs(found["wasserstein"] - stats.wasserstein_distance(before, now))
            worst["wasserstein / sd"] = max(worst["wasserstein / sd"], gap / max(before.std(), now.std()))
            if len(np.unique(before)) > 100:
                edges = np.quantile(before, np.arange(1, 10) / 10)
                p, q = (np.bincount(edges.searchsorted(x), minlength=10) / len(x) for x in (before, now))
                psi = (q - p) @ np.log(q.clip(1e-4) / p)
                worst["js"] = max(worst["js"], abs(found["js"] - jensenshannon(p, q, base=2)))
                worst["psi, relative above 0.1"] = max(
                    worst["psi, relative above 0.1"], abs(found["psi"] - psi) / max(psi, 0.1)
                )
    print("largest gap to SciPy: " + ", ".join(f"{name} {gap:.4f}" for name, gap in worst.items()))


def warnings(seed):
    for per_day, months in ((500, 20), (14_400, 10)):
        false, delays = Counter(), []
        for month in range(months):
            rng = np.random.default_rng([seed, per_day, month])
            with Run("binary", windows=["1h"], features=[f"f{i}" for i in range(50)]) as run:
                for start, end in ((0, 7), (7, 17), (17, 27), (27, 37), (37, 40)):
                    times, columns = simulate.daily_features(rng, (start, end), per_day, 50, start == 37)
                    label = rng.random(len(times)) < columns["score"]
                    run.feed(start, end, columns, label if start == 0 else None, times=times)
                days = [
                    ((t.time - simulate.START) / 864e8, t.alert)
                    for t in run.transitions
                    if t.state == "firing"
                ]
                false.update(alert for day, alert in days if day <= 37)
                delays.append(
                    min((24 * (d - 37) for d, a in days if d > 37 and "Input" in a), default=np.inf)
                )
        counts = (
            f"{false['ModelInputDrift']} ModelInputDrift and {false['ModelEstimatedDrop']} ModelEstimatedDrop"
        )
        print(f"{per_day} a day: {counts} in {months} months; a move of 1 sd takes {np.median(delays):.0f} h")


def diagnosis(seed):
    tasks, runs = ("binary", "multiclass", "regression"), 45
    for cause in CAUSES:
        found = [simulate.incident([seed, i], tasks[i % 3], cause) for i in range(runs)]
        pages = [fired[0].figures.get("diagnosis") for fired, _ in found if fired]
        in_page = f"{sum(simulate.names(page, cause) for page in pages)} of {len(pages)} pages"
        print(
            f"{cause}: first in {in_page}, {sum(simulate.names(d, cause) for _, d in found)} of {runs} days"
        )
    for cause in ("everything", None):
        found = [simulate.incident([seed, i], tasks[i % 3], cause) for i in range(runs)]
        pages = [fired[0].figures.get("diagnosis", []) for fired, _ in found if fired]
        blamed = [sum(map(simulate.blames, each)) for each in (pages, [day for _, day in found])]
        counts = f"{blamed[0]} of {len(pages)} pages, {blamed[1]} of {runs} days"
        print(f"{'all worsens alike' if cause else 'healthy'}: a cause is named in {counts}")


def threshold(seed):
    gaps = []
    for i in range(60):
        rng = np.random.default_rng([seed, i])
        columns, label = scored(rng, (5000, 20_000, 100_000)[i % 3], centre=rng.uniform(-4, 0))
        with Run("binary", windows=["24h"], outcomes=[NET], drift=False) as run:
            best = run.feed(0, 1, columns, label).value("best_threshold")
        value = np.where(label, columns["number:amount"], -8)
        if best is not None:
            gaps.append(
                1
                - value[columns["score"] >= best].sum() / value[(-columns["score"]).argsort()].cumsum().max()
            )
    print(
        f"advice in {len(gaps)} of 60 runs; {np.mean(gaps):.2%} under brute force, at worst {max(gaps):.2%}"
    )
    advised = 0
    for i in range(200):
        rng = np.random.default_rng([seed, i])
        columns, label = scored(rng, 5000, centre=-3)
        columns["prediction"] = (columns["score"] >= 8 / (8 + np.exp(3.5))) * 1.0
        with Run("binary", windows=["24h"], outcomes=[NET], drift=False) as run:
            advised += run.feed(0, 1, columns, label).value("best_threshold") is not None
    print(f"advice where the threshold was already best: {advised} of 200 runs")


PARTS = {part.__name__: part for part in (intervals, estimates, distances, warnings, diagnosis, threshold)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=1000)
    args = parser.parse_args()
    for name in args.parts:
        print(f"## {name}", flush=True)
        PARTS[name](args.seed)
