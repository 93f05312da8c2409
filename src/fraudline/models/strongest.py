"""Choose the columns that deserve a network's costliest attention."""

from collections.abc import Sequence

import numpy as np

from fraudline.features.columns import Feature
from fraudline.models.boosted import Boosted
from fraudline.models.samples import Rows, thinned

_ROWS_PER_CLASS = 5_000
_EXPLAINED_ROWS = 1_000


def strongest_columns(training: Rows, features: Sequence[Feature], count: int, seed: int) -> list[int]:
    """At most `count` columns, in table order: those that move a small boosted model most."""
    if len(features) <= count:
        return list(range(len(features)))
    X, y, _ = thinned(training, _ROWS_PER_CLASS, seed)
    # Each tree sees few columns, so that one strong column does not hide the next best.
    trees = Boosted(
        trees=80,
        learning_rate=0.1,
        depth=4,
        leaf_rows=5,
        column_share=0.3,
        features=features,
        random_state=seed,
    ).fit(X, y)
    strength = np.abs(trees.contributions(X[:_EXPLAINED_ROWS])[:, :-1]).mean(axis=0)
    return sorted(np.argsort(-strength, kind="stable")[:count].tolist())
