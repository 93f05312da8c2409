"""Average precision on the public data sets, beside libraries given the same rows.

    python benchmarks/accuracy.py [--validation] [--with NAME]... [DATA_SET]...

AutoGluon pins older libraries, so run `--with autogluon` from an environment that has it and Polars.
"""

import argparse
import tempfile

import numpy as np
import polars as pl
from protocols import DATA_SETS, Fold, card_precision_at_100, folds, fraudline_scores
from sklearn.metrics import average_precision_score, roc_auc_score

# The peers are spared the Handbook's giveaway and restated clocks, as a careful user would spare them.
LEFT_OUT = ("TX_FRAUD_SCENARIO", "TRANSACTION_ID", "TX_TIME_SECONDS", "TX_TIME_DAYS", "TX_DATETIME")
RESAMPLES = 200


def peer_tables(fold: Fold):
    """Training inputs, their labels and test inputs as pandas frames, with text as categories."""
    past = fold.past
    if "label_delay" in fold.options:
        past = past.filter(pl.col("TX_TIME_DAYS") <= pl.col("TX_TIME_DAYS").max() - 7)
    inputs = [name for name in past.columns if name not in (fold.label, *LEFT_OUT)]
    X, new = past.select(inputs).to_pandas(), fold.future.filter(fold.counted).select(inputs).to_pandas()
    for name in past.select(inputs).select(pl.col(pl.String)).columns:
        X[name] = X[name].astype("category")
        new[name] = new[name].where(new[name].isin(X[name].cat.categories)).astype(X[name].dtype)
    return X, past[fold.label].to_numpy(), new


def lightgbm_scores(fold: Fold) -> np.ndarray:
    from lightgbm import LGBMClassifier

    X, y, new = peer_tables(fold)
    return LGBMClassifier(verbosity=-1).fit(X, y).predict_proba(new)[:, 1]


def xgboost_scores(fold: Fold) -> np.ndarray:
    from xgboost import XGBClassifier

    X, y, new = peer_tables(fold)
    return XGBClassifier(enable_categorical=True).fit(X, y).predict_proba(new)[:, 1]


def autogluon_scores(fold: Fold) -> np.ndarray:
    from autogluon.tabular import TabularPredictor

    X, y, new = peer_tables(fold)
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("label", eval_metric="average_precision", path=folder, verbosity=0)
        trees = {"GBM": {}, "XGB": {}, "CAT": {}, "RF": {}, "XT": {}}
        predictor.fit(X.assign(label=y), presets="medium_quality", hyperparameters=trees, time_limit=600)
        return predictor.predict_proba(new)[1].to_numpy()


SCORERS = {
    "fraudline": fraudline_scores,
    "lightgbm": lightgbm_scores,
    "xgboost": xgboost_scores,
    "autogluon": autogluon_scores,
}


def resampled(y: np.ndarray, score: np.ndarray, random: np.random.Generator) -> list[float]:
    weights = (random.poisson(1, len(y)) for _ in range(RESAMPLES))
    return [average_precision_score(y, score, sample_weight=weight) for weight in weights]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_sets", nargs="*", default=DATA_SETS)
    parser.add_argument("--with", dest="scorers", action="append", choices=SCORERS)
    parser.add_argument(
        "--validation", action="store_true", help="use earlier rows, as when choosing defaults"
    )
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    for name in arguments.data_sets:
        for scorer in arguments.scorers or ("fraudline", "lightgbm", "xgboost"):
            runs = [(fold, SCORERS[scorer](fold)) for fold in folds(name, validation=arguments.validation)]
            precision = np.mean([average_precision_score(fold.y, score) for fold, score in runs])
            draws = np.mean([resampled(fold.y, score, random) for fold, score in runs], axis=0)
            low, high = np.quantile(draws, [0.025, 0.975])
            auc = np.mean([roc_auc_score(fold.y, score) for fold, score in runs])
            line = f"{name:9}{scorer:10} AP {precision:.3f} ({low:.3f} to {high:.3f})  ROC AUC {auc:.3f}"
            if name == "handbook":
                line += f"  card precision@100 {np.mean([card_precision_at_100(*run) for run in runs]):.3f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
