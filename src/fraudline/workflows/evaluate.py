"""Test a saved detector on labelled data that it did not learn from."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from fraudline.detector.dataset import describe_part
from fraudline.detector.detector import Detector
from fraudline.detector.fitting import scored_rows
from fraudline.detector.highlights import highlights, rows_to_explain
from fraudline.detector.labels import join_labels
from fraudline.errors import InputError
from fraudline.evaluation.assessment import assess, why_not_assessable
from fraudline.evaluation.summary import Summary
from fraudline.features.events import FRAUD, GOOD, LABEL, NEVER, REPORTED, Events
from fraudline.features.timespans import as_text
from fraudline.progress import task
from fraudline.tables.places import table_name
from fraudline.tables.reading import read_table


def evaluate(detector: Detector, data: Any, *, labels: Any = None, encoding: str | None = None) -> Summary:
    """Score the data as `Detector.score` does, and set that against its label column or a chargeback file."""
    schema, policy, options = detector.schema, detector.scorer.policy, detector.about["options"]
    with task("Reading"):
        frame = read_table(data, encoding=encoding)
        source, clean = table_name(frame), schema.clean(frame)
        del frame
    notes, joined = [], None
    if labels is not None:
        joined, note = join_labels(labels, clean, schema, tuple(options["fraud_codes"]), encoding)
        notes.append(note)
    elif schema.label not in clean.columns:
        wanted = f"the label column '{schema.label}'" if schema.label else "labels"
        raise InputError(f"{source} lacks {wanted}. Give a chargeback file with --labels, or use `score`.")
    events = detector.featurizer.reader.from_frame(clean, joined)
    y = events.whole[:, LABEL]
    weight = (
        clean[schema.weight].fill_null(1).to_numpy() if schema.weight in clean.columns else np.ones(len(y))
    )
    tested = _rows_to_test(detector, events, notes, from_file=labels is not None)

    score, action = np.empty(len(y)), np.empty(len(y), np.int8)
    sample_rows, sample_features = [], []
    for rows, decisions in detector.replay(events, notes):
        score[rows], action[rows] = decisions.score, decisions.action
        places = np.flatnonzero(tested[rows])
        places = places[rows_to_explain(decisions.action[places], detector.scorer)]
        sample_rows.append(rows[places])
        sample_features.append(decisions.features[places])

    summary = Summary(
        kind="evaluate",
        source=PurePath(source).name,
        method=detector.about["method"],
        rows=len(y),
        frauds=int((y == FRAUD).sum()),
        columns=schema.columns,
        notes=notes,
        clock=schema.clock,
        why_not_assessed=why_not_assessable(y[tested], weight[tested]),
    )
    if summary.why_not_assessed:
        return summary
    scored = scored_rows(detector.featurizer.reader, clean, events, score, action, weight)
    rows, X = np.concatenate(sample_rows), np.concatenate(sample_features)
    places = rows_to_explain(action[rows], detector.scorer)
    drivers, alerts = highlights(
        detector.featurizer, detector.scorer, scored, rows[places], clean[rows[places]], X[places]
    )
    scored = replace(
        scored, **{name: array[tested] for name, array in vars(scored).items() if array is not None}
    )
    return replace(
        summary,
        parts=[describe_part("test", events.time[tested], y[tested], schema.clock)],
        assessment=assess(scored, policy.costs, review_rate=policy.review_rate, seed=options["seed"]),
        drivers=drivers,
        alerts=alerts,
    )


def _rows_to_test(detector: Detector, events: Events, notes: list[str], *, from_file: bool) -> np.ndarray:
    label, reported = events.whole[:, LABEL], events.whole[:, REPORTED]
    learned = detector.learned_from(events)
    if learned.any():
        notes.append(f"{learned.sum():,} rows that the detector learned from are left out.")
    tested = ~learned & (label >= GOOD)
    if unlabelled := (~learned & ~tested).sum():
        notes.append(f"{unlabelled:,} rows have no label or never settled, and are left out.")
    if from_file and detector.schema.time and (label == FRAUD).any():
        newest_report = reported[label == FRAUD].max()
        mature_until = (
            events.time[label == FRAUD].max()
            if newest_report == NEVER
            else newest_report - detector.featurizer.history.lag
        )
        if immature := (tested & (events.time > mature_until)).sum():
            when = as_text(mature_until, detector.schema.clock)
            notes.append(f"{immature:,} rows after {when} may yet be reported, and are left out.")
        tested &= events.time <= mature_until
    return tested
