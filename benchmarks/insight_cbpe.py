"""NannyML's estimates for each file in a folder. It runs in an environment of its own."""

import json
import sys
import warnings
from pathlib import Path

import nannyml
import pandas as pd


def frame(scores, **more):
    return pd.DataFrame({"score": scores, "prediction": (scores >= 0.5).astype(int), **more})


nannyml.disable_usage_logging()
warnings.filterwarnings("ignore", "The resulting number of chunks is too low")
found = []
for path in sorted(Path(sys.argv[1]).glob("*.csv")):
    table = pd.read_csv(path)
    estimator = nannyml.CBPE(
        y_pred_proba="score",
        y_pred="prediction",
        y_true="label",
        metrics=["accuracy", "roc_auc"],
        chunk_size=len(table),
        problem_type="classification_binary",
    ).fit(frame(table["reference"], label=table["label"].astype(int)))
    result = estimator.estimate(frame(table["analysis"])).filter(period="analysis").to_df()
    found.append([float(result[metric, "value"].iloc[0]) for metric in ("accuracy", "roc_auc")])
print(json.dumps(found))
