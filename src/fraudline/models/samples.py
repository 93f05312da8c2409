"""Smaller sets of rows, for the parts of fitting that cannot afford them all."""

import numpy as np

# Features, 0/1 labels and weights.
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
Validation = tuple[np.ndarray, np.ndarray, np.ndarray | None]


def as_rows(X: np.ndarray, y: np.ndarray, weight: np.ndarray | None) -> Rows:
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, dtype=np.float64)
    return np.ascontiguousarray(X, dtype=np.float32), np.asarray(y, dtype=np.float32), weight


def usable(validation: Validation | None) -> Rows | None:
    """The validation rows, unless they lack a class and so can judge nothing."""
    return as_rows(*validation) if validation is not None and len(np.unique(validation[1])) == 2 else None


def taken(rows: Rows, which: np.ndarray) -> Rows:
    X, y, weight = rows
    return X[which], y[which], weight[which]


def last_fifth_apart(rows: Rows) -> tuple[Rows, Rows]:
    """Stand-in training and validation rows. A class with a single row has it in both."""
    of_each_class = [np.flatnonzero(rows[1] == label) for label in (0, 1)]
    earlier = np.concatenate([of_class[: max(1, len(of_class) * 4 // 5)] for of_class in of_each_class])
    later = np.concatenate([of_class[len(of_class) * 4 // 5 :] for of_class in of_each_class])
    return taken(rows, np.sort(earlier)), taken(rows, np.sort(later))


def thinned(rows: Rows, per_class: int, seed: int) -> Rows:
    """At most `per_class` rows of each class, shuffled, and weighted to stand for them all."""
    random = np.random.default_rng(seed)
    of_each_class = [random.permutation(np.flatnonzero(rows[1] == label)) for label in (0, 1)]
    stands_for = np.array([max(1.0, len(of_class) / per_class) for of_class in of_each_class])
    kept = random.permutation(np.concatenate([of_class[:per_class] for of_class in of_each_class]))
    X, y, weight = taken(rows, kept)
    return X, y, weight * stands_for[y.astype(int)]
