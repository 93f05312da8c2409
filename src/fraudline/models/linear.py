"""Logistic regression and the linear support vector machine, fitted by scikit-learn and kept as a plane."""

from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from fraudline.models.base import Classifier, probabilities, row_weights
from fraudline.prepare.settings import require_choice, require_positive


class _Linear(Classifier):
    """`C` is the inverse of the L2 penalty. With `balanced`, the two classes weigh the same in total."""

    stored = ("coef_", "intercept_", "mean_")

    def __init__(self, *, C: float = 1.0, balanced: bool = False) -> None:
        self.C = C
        self.balanced = balanced

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        require_positive("C", self.C)
        require_choice("balanced", self.balanced, (True, False))
        X, labels = self._examples(X, y)
        X, weight = X.astype(np.float64), row_weights(sample_weight, labels)
        solver = self._solver().set_params(C=self.C, class_weight="balanced" if self.balanced else None)
        solver.fit(X, labels, sample_weight=weight)
        self.coef_, self.intercept_ = solver.coef_[0], float(solver.intercept_[0])
        self.mean_ = weight @ X / weight.sum()
        return self

    def contributions(self, X: Any) -> np.ndarray:
        """Exact Shapley values against the average training row, whose margin is the last column."""
        shares = (self._rows(X) - self.mean_) * self.coef_
        return np.column_stack([shares, np.repeat(self._margin(self.mean_[None]), len(shares))])

    def _margin(self, X: np.ndarray) -> np.ndarray:
        # einsum sums each row in one order, whereas BLAS's order depends on the batch.
        return np.einsum("rc,c->r", np.ascontiguousarray(X, np.float64), self.coef_) + self.intercept_

    def _solver(self) -> Any:
        raise NotImplementedError


class Logistic(_Linear):
    kind = "logistic"

    def predict_proba(self, X: Any) -> np.ndarray:
        return probabilities(self.decision_function(X))

    def _solver(self) -> Any:
        # With rare labels the gradient is small from the start, so the usual tolerance stops far too soon.
        return LogisticRegression(solver="newton-cholesky", tol=1e-7)


class LinearSvm(_Linear):
    """The squared hinge loss, solved in the primal: time grows with the rows, not with their square."""

    kind = "linear SVM"

    def _solver(self) -> Any:
        return LinearSVC(dual=False)
