"""Where rows lie when samplers look for neighbours."""

import numpy as np

from fraudline.prepare.base import known_values

# Rarer codes than these share one point, which keeps the space narrow.
MOST_LEVELS = 32


def coordinates(X: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """Points whose Euclidean distances suit rows with blanks and categories.

    A blank lies at its column's median. As in SMOTE-NC, a differing category counts as much as the median
    standard deviation of the numbers. Rows of plain numbers are their own coordinates.
    """
    blank = np.isnan(X)
    if not is_category.any() and not blank.any():
        return X
    numbers = X[:, ~is_category]
    for column in np.flatnonzero(blank.any(axis=0)[~is_category]):
        numbers[np.isnan(numbers[:, column]), column] = np.median(known_values(numbers, column))
    deviations = numbers.std(axis=0)
    mismatch = np.median(deviations[deviations > 0]) if deviations.any() else 1.0
    corner = X.dtype.type(mismatch / np.sqrt(2))
    return np.hstack([numbers, *(corner * _indicators(codes) for codes in X.T[is_category])])


def _indicators(codes: np.ndarray) -> np.ndarray:
    levels, counts = np.unique(codes, return_counts=True)
    return codes[:, None] == levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]
