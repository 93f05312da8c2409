"""The detectors that the journal holds, and which one is active."""

import hashlib
import io
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import json

from fraudline.detector.archive import read_archive
from fraudline.detector.detector import Detector, load
from fraudline.errors import InputError
from fraudline.service.journal.interface import Journal
from fraudline.service.journal.records import FEATURE_TYPE, Entry, to_json
from fraudline.service.logs import log
from fraudline.service.transactions import Row, checked_text

ACTIVE_MODEL = "active_model"


class Model:
    """A detector as it was stored, under its id."""

    def __init__(self, id: str, detector: Detector) -> None:
        self.id = id
        self.detector = detector
        self.schema = detector.schema
        self.explains_live = detector.explains_live
        self.trained_until = detector.history.now if len(detector.history) else None
        self._reader = detector.featurizer.reader
        # With no id column, only a row's content can show that the training data had it.
        self._inherited = None if self.schema.id else np.sort(detector.history.to_state()["fingerprint"])

    def warm(self) -> None:
        """Load, or compile, every kernel that a request could need."""
        self.detector.warm()
        scratch = replace(self.detector, history=self.detector.featurizer.new_history())
        scratch.remember([{}], ["any"])
        scratch.history.add_labels(["any"], [-1])

    def clean(self, body: Any) -> Row:
        """A request's transaction as a clean row, with which deciding cannot fail."""
        row = self.schema.clean_row(body)
        self.check(row)
        return row

    def clean_id(self, text: str) -> str:
        """An id from anywhere but a row, as the id column would have it: trimmed, or made a token."""
        cleaned = self.schema.clean_value(self.schema.id, text) if self.schema.id else None
        return checked_text(cleaned or text, "id")

    def check(self, row: Row) -> None:
        self._reader.check_row(row)

    def came_with(self, rows: Sequence[Row]) -> np.ndarray:
        """Which rows without an id were already in the detector's history when it was trained."""
        if self._inherited is None:
            return np.zeros(len(rows), bool)
        prints = self._reader.from_rows(rows).fingerprints()
        return np.searchsorted(self._inherited, prints, "right") > np.searchsorted(self._inherited, prints)

    def explain(self, alerts: Sequence[Entry]) -> None:
        """Fill in reasons, from nothing but what the entries hold."""
        features = np.stack([np.frombuffer(alert.features or b"", FEATURE_TYPE) for alert in alerts])
        found = self.detector.reasons_for([json.decode(alert.body) for alert in alerts], features)
        for alert, reasons in zip(alerts, found, strict=True):
            alert.reasons = to_json(reasons)


class _StoredFile(io.BytesIO):
    def __str__(self) -> str:
        return "the state folder's detector"


def load_model(journal: Journal, model_id: str) -> Model:
    return Model(model_id, load(_stored_file(journal, model_id)))


def load_active_model(journal: Journal) -> Model:
    model_id = journal.setting(ACTIVE_MODEL)
    if model_id is None:
        raise InputError("The state folder has no detector yet. Start with `fraudline serve MODEL`.")
    return load_model(journal, model_id)


def seed(journal: Journal, path: Path) -> None:
    """Make a detector file the active model, if there is none yet."""
    if journal.setting(ACTIVE_MODEL) is None:
        load(path)
        file = path.read_bytes()
        journal.add_model(_id_of(file), file)
        journal.set_setting(ACTIVE_MODEL, _id_of(file))
    elif not path.is_file() or _id_of(path.read_bytes()) not in journal.model_ids():
        advice = "The state folder keeps its own model. To start afresh with this one, give another --state."
        log("model file not used", logging.WARNING, file=str(path), advice=advice)


def detector_file(detector: Detector, scratch: Path) -> bytes:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        path = Path(folder) / "detector.fl"
        detector.save(path)
        return path.read_bytes()


def tokenised_columns(journal: Journal) -> list[str]:
    """Of any stored model. Unlike loading one, this needs no secret."""
    schemas = [read_archive(_stored_file(journal, model_id))["schema"] for model_id in journal.model_ids()]
    return sorted(
        {column["name"] for schema in schemas for column in schema["columns"] if column["tokenised"]}
    )


def _stored_file(journal: Journal, model_id: str) -> Any:
    """A zip opens from memory as it does from a path."""
    return _StoredFile(journal.model_file(model_id))


def _id_of(file: bytes) -> str:
    return hashlib.sha256(file).hexdigest()[:12]
