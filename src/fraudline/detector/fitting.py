"""Fit a method on a dataset: once to test it honestly, and again on all mature rows to use it."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np
import polars as pl

from fraudline.detector.calibration import Calibration
from fraudline.detector.dataset import Dataset
from fraudline.detector.options import Options
from fraudline.detector.policy import Policy
from fraudline.detector.scorer import Scorer
from fraudline.errors import InputError
from fraudline.evaluation.assessment import LEAST_FRAUDS, Scored
from fraudline.evaluation.splits import hold_out
from fraudline.explain.shapley import is_quick
from fraudline.features.events import LABEL, EventReader, Events
from fraudline.features.timespans import in_words
from fraudline.models.pipeline import Method, fit_pipeline

_BACKGROUND_ROWS = 16
_REFIT_HELD_OUT = 0.15


@dataclass(frozen=True)
class Trial:
    """A method fitted on the training and validation parts, and what it made of the test part."""

    scorer: Scorer
    scored: Scored
    fit_seconds: float
    score_seconds: float


def can_test(dataset: Dataset) -> bool:
    split = dataset.split
    return len(split.test) > 0 and 0 < dataset.y[split.training].sum() < len(split.training)


def fit_and_test(dataset: Dataset, method: Method, options: Options) -> Trial:
    if not can_test(dataset):
        raise InputError(why_not_testable(dataset))
    split, began = dataset.split, perf_counter()
    # A fraud that was reported only after the test began looked legitimate until then.
    known_by = int(dataset.events.time[split.test].min()) if dataset.timing.by_report else None
    scorer = _fit(dataset, method, options, split.training, split.validation, known_by)
    fitted = perf_counter()
    score = scorer.score(dataset.columns(split.test, method))
    action = scorer.policy.actions(score, dataset.worth[split.test])
    scored_at = perf_counter()
    clean, events = dataset.clean[split.test], dataset.events.take(split.test)
    scored = scored_rows(dataset.featurizer.reader, clean, events, score, action, dataset.test_weight)
    return Trial(scorer, scored, fitted - began, scored_at - fitted)


def why_not_testable(dataset: Dataset) -> str:
    frauds, clock = int(dataset.y.sum()), dataset.schema.clock
    if frauds < 2 * LEAST_FRAUDS or clock is None:
        return f"Too few frauds to evaluate: {dataset.source} has {frauds:,} with mature labels."
    lag, span = (in_words(length, clock) for length in (dataset.timing.lag, np.ptp(dataset.events.time)))
    return (
        f"The data is too short to evaluate. Labels take {lag} to come, and a test must begin that long after "
        f"the frauds that are learned from, but the mature rows span only {span}. Export a longer period."
    )


def refit(dataset: Dataset, method: Method, options: Options) -> tuple[Scorer, str]:
    """The scorer to save, and a sentence on how it was made.

    The tested model's calibration will not do: with more rows behind it, the refit's raw output has another scale.
    """
    rows = np.arange(len(dataset.y))
    training, validation = hold_out(rows, dataset.y, _REFIT_HELD_OUT, options.seed)
    how = f"but a random {_REFIT_HELD_OUT:.0%}. It is calibrated on those, which it did not learn from"
    if not dataset.y[validation].any():
        training, how = (
            rows,
            "and, for want of frauds to hold out, calibrated on them too, so its scores are rough",
        )
    return _fit(dataset, method, options, training, validation), (
        f"The saved detector is refitted on all mature rows, the newest included, {how}."
    )


def scored_rows(
    reader: EventReader,
    clean: pl.DataFrame,
    events: Events,
    score: np.ndarray,
    action: np.ndarray,
    weight: np.ndarray,
) -> Scored:
    schema = reader.schema
    return Scored(
        y=events.whole[:, LABEL].astype(np.int8),
        score=score,
        action=action,
        amount=events.amount if schema.amount else None,
        currency=clean[schema.currency].to_numpy() if schema.currency and not reader.rates else None,
        time=events.time if schema.time else None,
        weight=None if (weight == 1).all() else weight,
        baseline=clean[schema.baseline].to_numpy()
        if schema.baseline and schema.baseline in clean.columns
        else None,
    )


def _fit(
    dataset: Dataset,
    method: Method,
    options: Options,
    training: np.ndarray,
    validation: np.ndarray,
    known_by: int | None = None,
) -> Scorer:
    learned, held = (dataset.examples(rows, method, known_by) for rows in (training, validation))
    if not learned.y.any():
        learned = dataset.examples(training, method)
    features = dataset.featurizer.with_recent(method.recent).features
    can_validate = 0 < held.y.sum() < len(held.y)
    pipeline = fit_pipeline(method, features, learned, held if can_validate else None, options.seed)
    if not can_validate:
        held, validation = learned, training
    margin, worth = pipeline.margin(held.X), dataset.worth[dataset.sample(validation, method)]
    calibration = Calibration.fit(margin, held.y, held.weight)
    policy = Policy.fit(calibration(margin), worth, held.weight, options.costs, options.review_rate)
    ordinary = np.random.default_rng(options.seed).permutation(np.flatnonzero(learned.y == 0))
    background = learned.X[ordinary[: 0 if is_quick(pipeline) else _BACKGROUND_ROWS]]
    return Scorer(pipeline, calibration, policy, background)
