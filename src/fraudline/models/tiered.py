"""The smart level of Sadgali et al. (2021): a risk score sends each transaction to an SVM or to a GRU."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import logit

from fraudline.features.columns import Feature
from fraudline.models.base import Classifier, probabilities
from fraudline.models.inner import inner_method
from fraudline.models.linear import Logistic
from fraudline.models.pipeline import Examples, Method, Pipeline, Step, fit_pipeline
from fraudline.models.risk_score import RiskScore
from fraudline.models.samples import Rows, Validation, as_rows, last_fifth_apart, taken, thinned, usable
from fraudline.models.strongest import strongest_columns
from fraudline.neural import require_torch
from fraudline.prepare.base import described
from fraudline.prepare.settings import require_count, require_number
from fraudline.schema.roles import Tag
from fraudline.stored import State
from fraudline.threads import over_rows

_SVM_STEPS = (
    Step("scale", "prepare.scalers:StandardScaler"),
    Step("impute", "prepare.median:MedianImputer"),
    Step("one_hot", "prepare.one_hot:OneHotEncoder"),
    Step("model", "models.linear:LinearSvm"),
)
_GRU_STEPS = (
    Step("scale", "prepare.scalers:StandardScaler", {"tame": False}),
    Step("sample", "sampling.smote:SmoteTomek"),
    Step("model", "models.recurrent:Recurrent"),
)

_PAPERS_FACTORS = ("amount", Tag.CHANNEL, Tag.COUNTRY, Tag.MERCHANT_TYPE)
# A route with fewer validation rows than this of either class is calibrated on all validation rows.
_FEWEST_TO_CALIBRATE = 20
_CALIBRATION_ROWS_PER_CLASS = 50_000
_FLATTEST_SLOPE = 1e-3
_ROWS_PER_THREAD = 2_000


@dataclass(frozen=True)
class Route:
    """A fitted method on some of the columns, and the line that turns its margin into log odds."""

    pipeline: Pipeline
    columns: np.ndarray
    slope: float
    intercept: float

    def log_odds(self, X: np.ndarray) -> np.ndarray:
        return self.slope * self.pipeline.margin(X.take(self.columns, axis=1)) + self.intercept

    def to_state(self) -> State:
        return vars(self) | {"pipeline": self.pipeline.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            Pipeline.from_state(state["pipeline"]), state["columns"], state["slope"], state["intercept"]
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Tiered(Classifier):
    """A transaction whose risk is above `threshold` is critical, and goes to the bidirectional GRU.

    With no threshold, the riskiest `critical_share` of training rows set it. `weights` maps a feature's name
    to its weight in the risk score. `svm` and `gru` hold settings of those two methods.
    """

    kind: ClassVar[str] = "tiered"
    takes_blanks: ClassVar[bool] = True
    stored: ClassVar[tuple[str, ...]] = ("cut_",)

    weights: Mapping[str, float] | None = None
    threshold: float | None = None
    critical_share: float = 0.1
    strongest: int = 0
    svm: Mapping[str, Any] | None = None
    gru: Mapping[str, Any] | None = None
    features: Sequence[Feature] | None = None
    random_state: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation: Validation | None = None) -> Self:
        require_torch()
        svm, gru = inner_method("svm", _SVM_STEPS, self.svm), inner_method("gru", _GRU_STEPS, self.gru)
        training, held_out = as_rows(*self._examples(X, y), sample_weight), usable(validation)
        if held_out is None:
            training, held_out = last_fifth_apart(training)
        held_out = thinned(held_out, _CALIBRATION_ROWS_PER_CLASS, self.random_state)
        features = described(self.features, self.n_features_in_)
        every = np.arange(len(features))
        of_the_row = every[[feature.step is None for feature in features]]

        self._fit_router(training, features, of_the_row)
        critical = self._is_critical(held_out[0])
        self.svm_ = self._fit_route(svm, features, of_the_row, training, held_out, ~critical)
        self.gru_ = self._fit_route(gru, features, every, training, held_out, critical)
        return self

    def routes(self, X: Any) -> np.ndarray:
        return np.where(self._is_critical(self._rows(X)), "gru", "svm")

    def predict_proba(self, X: Any) -> np.ndarray:
        return probabilities(self.decision_function(X))

    def to_state(self) -> State:
        parts = {"risk": self.risk_.to_state(), "svm": self.svm_.to_state(), "gru": self.gru_.to_state()}
        return super().to_state() | parts

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = super().from_state(state)
        model.risk_ = RiskScore.from_state(state["risk"])
        model.svm_, model.gru_ = Route.from_state(state["svm"]), Route.from_state(state["gru"])
        return model

    def _margin(self, X: np.ndarray) -> np.ndarray:
        margin = np.empty(len(X))

        def score(share: slice) -> None:
            critical = self._is_critical(X[share])
            for route, routed in ((self.svm_, ~critical), (self.gru_, critical)):
                if routed.any():
                    margin[share][routed] = route.log_odds(X[share][routed])

        over_rows(score, len(X), least=_ROWS_PER_THREAD)
        return margin

    def _is_critical(self, X: np.ndarray) -> np.ndarray:
        return self.risk_.log_odds(X) > self.cut_

    def _fit_router(self, training: Rows, features: Sequence[Feature], candidates: np.ndarray) -> None:
        require_number("critical_share", self.critical_share, most=1.0)
        require_count("strongest", self.strongest, least=0, most=100)
        X, y, weight = training
        columns = [column for column, feature in enumerate(features) if feature.meaning in _PAPERS_FACTORS]
        if extra := max(self.strongest, not columns):
            narrowed, named = (X[:, candidates], y, weight), [features[column] for column in candidates]
            columns += candidates[strongest_columns(narrowed, named, extra, self.random_state)].tolist()
        self.risk_ = RiskScore.fit(training, features, columns, self.weights or {})
        if self.threshold is None:
            risk = self.risk_.log_odds(X)
            self.cut_ = float(
                np.quantile(risk, 1 - self.critical_share, weights=weight, method="inverted_cdf")
            )
        else:
            require_number("threshold", self.threshold, most=1.0)
            self.cut_ = float(np.clip(logit(self.threshold), -1e9, 1e9))

    def _fit_route(
        self,
        method: Method,
        features: Sequence[Feature],
        columns: np.ndarray,
        training: Rows,
        validation: Rows,
        routed: np.ndarray,
    ) -> Route:
        """Both models learn from every row, and each is calibrated on the rows that it will get."""
        seen, held_out = (Examples(X[:, columns], y, weight) for X, y, weight in (training, validation))
        pipeline = fit_pipeline(method, [features[c] for c in columns], seen, held_out, self.random_state)
        if np.bincount(validation[1][routed].astype(int), minlength=2).min() >= _FEWEST_TO_CALIBRATE:
            validation = taken(validation, routed)
        X, y, weight = validation
        margin = pipeline.margin(X[:, columns])
        line = Logistic().fit(margin[:, None], y, sample_weight=weight)
        return Route(pipeline, columns, max(float(line.coef_[0]), _FLATTEST_SLOPE), line.intercept_)
