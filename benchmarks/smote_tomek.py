"""SMOTE-Tomek on ULB, against imbalanced-learn. Needs ulb.parquet in $FRAUDLINE_DATA."""

import os
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import TomekLinks

from fraudline.prepare.scalers import StandardScaler
from fraudline.sampling.smote import SmoteTomek
from fraudline.sampling.tomek import tomek_links

PEER_ROWS = 60_000


def timed(function, *arguments):
    start = perf_counter()
    result = function(*arguments)
    return result, perf_counter() - start


def main():
    ulb = pl.read_parquet(Path(os.environ["FRAUDLINE_DATA"]) / "ulb.parquet")
    X, y = ulb.drop("Class").to_numpy(order="c").astype(np.float64), ulb["Class"].to_numpy()

    balanced, their_smote = timed(SMOTE(random_state=0).fit_resample, X[:PEER_ROWS], y[:PEER_ROWS])
    cleaner = TomekLinks(sampling_strategy="all", n_jobs=-1)
    _, their_tomek = timed(cleaner.fit_resample, *balanced)
    _, ours = timed(SmoteTomek(random_state=0).fit_resample, X[:PEER_ROWS], y[:PEER_ROWS])
    theirs = their_smote + their_tomek
    print(
        f"First {PEER_ROWS:,} rows: imbalanced-learn {theirs:.1f} s, ours {ours:.2f} s ({theirs / ours:.0f}x)"
    )

    links = tomek_links(balanced[0], balanced[1] == 1)
    same = np.array_equal(np.delete(np.arange(len(balanced[1])), links.ravel()), cleaner.sample_indices_)
    print(f"On imbalanced-learn's SMOTE rows, we find {len(links)} links. The same as theirs: {same}")

    for name, rows in {"as published": X, "scaled": StandardScaler().fit_transform(X)}.items():
        print(
            f"All {len(X):,} rows, {name}: {timed(SmoteTomek(random_state=0).fit_resample, rows, y)[1]:.1f} s"
        )


if __name__ == "__main__":
    main()
