"""The ELM paper's 20 settings on ULB, against a pseudo-inverse for each. Reads $FRAUDLINE_DATA."""

import os
import tracemalloc
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split

from fraudline.models.elm import ACTIVATIONS, ExtremeLearningMachine
from fraudline.prepare.scalers import MinMaxScaler
from fraudline.sampling.smote import Smote

SIZES = range(10, 101, 10)


def by_pseudo_inverse(machine, nodes, X, y, X_test):
    def hidden(rows):
        return ACTIVATIONS[machine.activation](rows @ machine.weights_[:, :nodes] + machine.bias_[:nodes])

    return hidden(X_test) @ (np.linalg.pinv(hidden(X), rtol=None) @ y) - 0.5


def peak_megabytes(X, y):
    tracemalloc.start()
    ExtremeLearningMachine().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    ulb = pl.read_parquet(Path(os.environ["FRAUDLINE_DATA"]) / "ulb.parquet")
    X, y = ulb.drop("Class").to_numpy().astype(np.float64), ulb["Class"].to_numpy().astype(np.int8)
    X, X_test, y, _ = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    scaler = MinMaxScaler(tame=False).fit(X)
    (X, y), X_test = Smote(random_state=0).fit_resample(scaler.transform(X), y), scaler.transform(X_test)
    ExtremeLearningMachine().fit(X[::1000], y[::1000])

    start = perf_counter()
    machines = [ExtremeLearningMachine(activation=name, random_state=0).fit(X, y) for name in ACTIVATIONS]
    swept = np.hstack([machine.margins_by_size(X_test, SIZES) for machine in machines])
    ours = perf_counter() - start
    start = perf_counter()
    expected = np.column_stack(
        [by_pseudo_inverse(m, nodes, X, y, X_test) for m in machines for nodes in SIZES]
    )
    theirs = perf_counter() - start

    print(f"{len(X):,} rows: pseudo-inverses {theirs:.1f} s, the sweep {ours:.2f} s ({theirs / ours:.0f}x)")
    differing = np.count_nonzero((swept >= 0) != (expected >= 0))
    print(f"{differing} of {swept.size:,} predictions differ. Largest gap: {abs(swept - expected).max():.0e}")
    for machine in machines:
        rank = np.linalg.matrix_rank(machine.triangle_[:-1, :-1])
        print(f"Rank of H with 100 {machine.activation} nodes: {rank}")
    for step in (10, 1):
        print(f"Memory to fit {len(X[::step]):,} rows: {peak_megabytes(X[::step], y[::step]):.1f} MB")


if __name__ == "__main__":
    main()
