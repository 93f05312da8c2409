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
from fraudline.evaluation.assessment import Scored
from fraudline.evaluation.splits import hold_out
from fraudline.explain.shapley import is_quick
from fraudline.features.events import LABEL, EventReader, Events
from fraudline.models.pipeline import Examples, Method, Pipeline, fit_pipeline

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
    return (
        f"Too few frauds to evaluate: {dataset.source} has {int(dataset.y.sum()):,} with mature labels, and too few "
        "of them come a full label delay before its last fifth."
    )


def refit(
    dataset: Dataset, method: Method, options: Options, trial: Trial | None, tried_on: Dataset
) -> tuple[Scorer, str]:
    """The scorer to save, and a sentence on how it was made. `tried_on` is the dataset of the trial."""
    rows = np.arange(len(dataset.y))
    held_out = np.concatenate((dataset.split.validation, dataset.split.test))
    if trial and hasattr(trial.scorer.pipeline.model, "settled_settings") and dataset.y[held_out].any():
        # Such a model's margins are log-odds whatever it learned from, so the trial's calibrate the refit's.
        settled = method.with_settings(trial.scorer.pipeline.model.settled_settings())
        everything = dataset.examples(rows, method)
        pipeline = _fit_pipeline(dataset, settled, options, everything, None)
        unseen = tried_on.examples(held_out, method)
        margin, worth = (
            trial.scorer.pipeline.margin(unseen.X),
            dataset.worth[dataset.sample(held_out, method)],
        )
        return _calibrated(pipeline, margin, unseen, worth, everything, options), (
            "The saved detector was then refitted on all mature rows, test rows included. It is calibrated on "
            "the tested model's predictions for the validation and test rows, which that model did not learn from."
        )
    training, validation = hold_out(rows, dataset.y, _REFIT_HELD_OUT, options.seed)
    how = f"but a random {_REFIT_HELD_OUT:.0%}, on which it is calibrated"
    if not dataset.y[validation].any():
        training, how = (
            rows,
            "and, for want of frauds to hold out, calibrated on them too: its scores are rough",
        )
    return _fit(dataset, method, options, training, validation), (
        f"The saved detector was {'then refitted' if trial else 'fitted'} on all mature rows {how}."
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
    if 0 < held.y.sum() < len(held.y):
        pipeline = _fit_pipeline(dataset, method, options, learned, held)
    else:
        pipeline, held, validation = _fit_pipeline(dataset, method, options, learned, None), learned, training
    worth = dataset.worth[dataset.sample(validation, method)]
    return _calibrated(pipeline, pipeline.margin(held.X), held, worth, learned, options)


def _fit_pipeline(
    dataset: Dataset, method: Method, options: Options, training: Examples, validation: Examples | None
) -> Pipeline:
    features = dataset.featurizer.with_recent(method.recent).features
    return fit_pipeline(method, features, training, validation, options.seed)


def _calibrated(
    pipeline: Pipeline,
    margin: np.ndarray,
    held: Examples,
    worth: np.ndarray,
    learned: Examples,
    options: Options,
) -> Scorer:
    calibration = Calibration.fit(margin, held.y, held.weight)
    policy = Policy.fit(calibration(margin), worth, held.weight, options.costs, options.review_rate)
    ordinary = np.random.default_rng(options.seed).permutation(np.flatnonzero(learned.y == 0))
    return Scorer(
        pipeline, calibration, policy, learned.X[ordinary[: 0 if is_quick(pipeline) else _BACKGROUND_ROWS]]
    )
