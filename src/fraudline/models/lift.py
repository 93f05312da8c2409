"""How much more often each value of a category is fraud than the table as a whole."""

import numpy as np


def log_lift(codes: np.ndarray, y: np.ndarray, levels: int, *, prior_frauds: float = 5.0) -> np.ndarray:
    """A value for each code and a last one for a blank. A code with no rows gets 0.

    Each rate is pulled toward the overall one, as if the code had `prior_frauds` more at the average rate.
    """
    codes = np.fmin(codes, levels).astype(np.intp)
    rows, frauds = np.bincount(codes, minlength=levels + 1), np.bincount(codes, y, levels + 1)
    return np.log((frauds + prior_frauds) / (rows * y.mean() + prior_frauds))
