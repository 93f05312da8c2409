"""Fit a plane by Newton's method, in time that grows only with the size of the table.

History features are strongly correlated and rare labels are weighted heavily, so first-order solvers crawl,
while an exact Hessian of a wide table costs minutes. Here conjugate gradients find each step, preconditioned
by the Hessian of a sample of the rows. For a narrow table the sample is every row, and one iteration is
enough.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg

# From each row's margin, signed so that positive is right: the loss, and its first two derivatives.
Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]

MOST_STEPS = 100
MOST_HALVINGS = 40
# The fit ends when a step promises less than this share of the objective.
TOLERANCE = 1e-10
# Multiplications spent on one preconditioner, unless two rows a column cost more.
HESSIAN_BUDGET = 2e9
# The intercept goes as good as unpenalised, and the Hessian stays invertible.
INTERCEPT_PENALTY = 1e-9


def fit_plane(X: np.ndarray, labels: np.ndarray, weight: np.ndarray, loss: Loss) -> tuple[np.ndarray, float]:
    """The coefficients and intercept that minimise the weighted loss plus half the coefficients' square."""
    signed = np.ones((len(X), X.shape[1] + 1))
    signed[:, :-1] = X
    signed *= 2.0 * labels[:, None] - 1
    penalty = np.append(np.ones(X.shape[1]), INTERCEPT_PENALTY)

    def objective(plane: np.ndarray, margin: np.ndarray) -> float:
        return weight @ loss(margin)[0] + penalty @ plane**2 / 2

    plane, margin = np.zeros(len(penalty)), np.zeros(len(X))
    for _ in range(MOST_STEPS):
        _, slope, curvature = loss(margin)
        gradient = (weight * slope) @ signed + penalty * plane
        step = _newton_step(signed, weight * curvature, penalty, gradient)
        moved, before, promised = signed @ step, objective(plane, margin), -gradient @ step
        for length in 0.5 ** np.arange(MOST_HALVINGS):
            if objective(plane + length * step, margin + length * moved) <= before - 0.1 * length * promised:
                break
        plane, margin = plane + length * step, margin + length * moved
        if promised <= TOLERANCE * before:
            break
    return plane[:-1], float(plane[-1])


def _newton_step(
    X: np.ndarray, curvature: np.ndarray, penalty: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    # The SVM's loss is flat for most rows.
    if (curved := np.flatnonzero(curvature)).size < len(X) / 2:
        X, curvature = X[curved], curvature[curved]
    sample = _sample_by_curvature(X, curvature)
    hessian = sample.T @ sample
    # The small extra keeps the factor sound where columns repeat and the penalty is slight.
    np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-10) + penalty)
    exact = LinearOperator(hessian.shape, lambda v: (curvature * (X @ v)) @ X + penalty * v, dtype=float)
    inverse = LinearOperator(hessian.shape, partial(cho_solve, cho_factor(hessian)), dtype=float)
    return cg(exact, -gradient, M=inverse, rtol=0.05, maxiter=25)[0]


def _sample_by_curvature(X: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """Rows, scaled so that their Gram matrix estimates the loss's Hessian."""
    size = max(2 * X.shape[1], int(HESSIAN_BUDGET / X.shape[1] ** 2))
    if len(X) <= size:
        return X * np.sqrt(curvature)[:, None]
    share = curvature.sum() / size
    rows, times = np.unique(
        np.searchsorted(curvature.cumsum(), (np.arange(size) + 0.5) * share), return_counts=True
    )
    return X[rows] * np.sqrt(times * share)[:, None]
