"""What a network's first layer needs to know about each column."""

import math
from collections.abc import Sequence

import numpy as np

from fraudline.features.columns import Feature
from fraudline.models.lift import log_lift
from fraudline.models.samples import Rows, thinned
from fraudline.neural.profile import ColumnProfile
from fraudline.prepare.base import known_values
from fraudline.prepare.scalers import RobustScaler

_SAMPLE_ROWS = 20_000
_FEWEST_REPEATS = 10


def profile_columns(training: Rows, features: Sequence[Feature], seed: int) -> ColumnProfile:
    X, y, _ = training
    scale = RobustScaler(features=features).fit(X[:: math.ceil(len(X) / _SAMPLE_ROWS)])
    # Frauds are over-represented here, so that a value which only they repeat is found.
    sample = thinned(training, _SAMPLE_ROWS // 2, seed)[0]
    return ColumnProfile(
        centre=scale.median_,
        spread=scale.spread_,
        has_blanks=np.isnan(X).max(axis=0),
        spike=np.array([_spike(known_values(sample, column)) for column in range(len(features))]),
        lifts={
            column: log_lift(X[:, column], y, feature.levels)
            for column, feature in enumerate(features)
            if feature.levels
        },
    )


def _spike(values: np.ndarray) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()] if counts.max() >= _FEWEST_REPEATS else math.nan
