from itertools import pairwise

import numpy as np
import pytest
from history_oracle import Oracle

from fraudline.features import history as history_module
from fraudline.features.events import EventReader
from fraudline.features.featurizer import Featurizer
from fraudline.features.kernel import ADDED, ALREADY_THERE, FUTURE, TOO_OLD
from fraudline.features.plan import plan_history
from fraudline.features.rows import RowPlan
from fraudline.features.timespans import DAY, HOUR, MINUTE
from fraudline.schema.roles import Role, Tag
from fraudline.schema.schema import Column, Schema

START = 1_700_000_000_000_000
LAG = 6 * HOUR


def stream(seed, count=700, late=0.1):
    """Payments with ties, late and very late arrivals, blanks, refunds and one busy shop."""
    random = np.random.default_rng(seed)

    def maybe(value, blank=0.05):
        return None if random.random() < blank else value

    rows, now = [], START
    for number in range(count):
        now += int(random.choice([0, 0, MINUTE, 20 * MINUTE, HOUR]))
        time = now - (int(random.choice([MINUTE, HOUR, DAY, 5 * DAY])) if random.random() < late else 0)
        fraud = maybe(int(random.random() < 0.25))
        rows.append(
            {
                "id": f"t{number}",
                "time": time,
                "card": maybe(f"c{random.integers(8)}"),
                "shop": maybe(f"s{min(random.geometric(0.8), 4)}"),
                "country": maybe(f"k{random.integers(3)}"),
                "currency": maybe(["EUR", "JPY"][random.integers(2)]),
                "amount": maybe(float(random.choice([-20, 0, 5, 5, 12.5, 40, 300]))),
                "fraud": fraud,
                "reported": time + int(random.choice([MINUTE, HOUR, LAG, 3 * LAG])) if fraud else None,
            }
        )
    return rows


def featurizer_for(rows, *, by_report=False, currency=False, recent=0):
    columns = [
        Column("id", Role.ID, ""),
        Column("time", Role.TIME, "", unit="epoch s"),
        Column("card", Role.ENTITY, "", Tag.PAYER),
        Column("shop", Role.ENTITY, ""),
        Column("country", Role.CATEGORY, ""),
        Column("amount", Role.AMOUNT, ""),
        Column("fraud", Role.LABEL, ""),
        Column("reported", Role.IGNORED, "", Tag.REPORT_TIME),
        *([Column("currency", Role.CURRENCY, "")] if currency else []),
    ]
    reader = EventReader.of(Schema(tuple(columns)), {})
    events = reader.from_rows(rows)
    plan = plan_history(reader, events, 4 * DAY, lag=LAG, by_report=by_report, recent=recent)
    return Featurizer(RowPlan.fit(reader, events), plan)


def measure(featurizer, rows, history, **options):
    return featurizer.measure(featurizer.reader.from_rows(rows), history, **options)


def value_of(name, featurizer, row, history):
    return measure(featurizer, [row], history).X[0, [it.name for it in featurizer.features].index(name)]


def payment(number, time, **fields):
    return {"id": f"p{number}", "time": time, "card": "c", "shop": "s", "amount": 10.0, **fields}


@pytest.fixture(autouse=True)
def small_tables(monkeypatch):
    """So that these short streams fill the tables, and sweep them, many times."""
    monkeypatch.setattr(history_module, "_SPARE", 8)


@pytest.mark.parametrize(
    ("seed", "options"),
    [(0, {}), (1, {"by_report": True}), (2, {"currency": True, "recent": 2})],
    ids=["delay", "reports", "currencies and steps"],
)
def test_history_equals_the_oracle(seed, options):
    rows = stream(seed)
    featurizer = featurizer_for(rows, **options)
    oracle = Oracle(featurizer.history)

    X, _, fates = measure(featurizer, rows, featurizer.new_history())

    expected = np.array([oracle.features(row) for row in rows], float)
    assert (fates == TOO_OLD).any()
    for place, wanted in enumerate(expected.T, len(featurizer.rows.measures)):
        name = featurizer.features[place].name
        tolerance = 5e-3 if "deviation" in name else 1e-5
        np.testing.assert_allclose(X[:, place], wanted, rtol=tolerance, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("by_report", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_chunks_and_restarts_change_nothing(seed, by_report):
    rows = stream(seed, 12_000)
    featurizer = featurizer_for(rows, by_report=by_report)
    whole = measure(featurizer, rows, featurizer.new_history()).X

    cuts = [0, *sorted(np.random.default_rng(seed).integers(0, len(rows), 30)), len(rows)]
    history, parts = featurizer.new_history(), []
    for start, stop in pairwise(cuts):
        chunk = rows[start:stop]
        trial = measure(featurizer, chunk, history.copy_for(featurizer.reader.from_rows(chunk))).X
        parts.append(measure(featurizer, chunk, history).X)
        np.testing.assert_array_equal(trial, parts[-1])
        history = featurizer.new_history(history.to_state())

    np.testing.assert_array_equal(np.concatenate(parts), whole)


def test_old_events_and_idle_entities_expire():
    rows = [payment(number, START + number * MINUTE, card=f"c{number}", fraud=0) for number in range(60_000)]
    featurizer = featurizer_for(rows)
    history = featurizer.new_history()

    for start in range(0, len(rows), 1000):
        measure(featurizer, rows[start : start + 1000], history)

    assert len(history.to_state()["time"]) < 4500
    assert len(history._tables.events) < 16_000
    assert len(history._streams[0]._activity.headers) < 12_000


def test_a_stray_timestamp_expires_nothing_and_a_future_one_changes_nothing():
    rows = [payment(number, START + number * MINUTE) for number in range(600)]
    featurizer = featurizer_for(rows)
    history = featurizer.new_history()
    strays = [payment("a", START + 400 * DAY, card="other", shop="other"), payment("b", START + 900 * DAY)]

    fates = measure(featurizer, [*rows[:255], *strays, *rows[255:]], history, latest=START + 500 * DAY).fates

    assert fates[255:257].tolist() == [ADDED, FUTURE]
    assert value_of("card_count_2d", featurizer, payment("c", START + DAY), history) == 600
    assert len(history) == 602


def test_a_repeated_event_counts_once_and_gets_its_first_features():
    rows = stream(4, 200, late=0)
    featurizer = featurizer_for(rows)
    history = featurizer.new_history()
    first = measure(featurizer, rows, history)

    again = measure(featurizer, rows, history)

    counts = [place for place, it in enumerate(featurizer.features) if "_count_" in it.name]
    assert (again.fates == ALREADY_THERE).all()
    assert len(history) == 200
    np.testing.assert_array_equal(again.X[:, counts], first.X[:, counts])


@pytest.mark.parametrize("by_report", [False, True])
def test_label_features_hold_when_labels_stop(by_report):
    def labelled(number):
        time, fraud = START + number * 10 * MINUTE, int(number % 4 == 0)
        return payment(number, time, fraud=fraud, reported=time + LAG if fraud else None)

    rows = [labelled(number) for number in range(600)]
    featurizer = featurizer_for(rows, by_report=by_report)
    history = featurizer.new_history()
    measure(featurizer, rows, history)
    unlabelled = [payment(number, START + number * 10 * MINUTE) for number in range(600, 5000)]

    X = measure(featurizer, unlabelled, history).X

    rate = X[:, [it.name for it in featurizer.features].index("shop_fraud_rate_2d")]
    np.testing.assert_allclose(rate, 0.25, atol=0.01)


def test_a_feed_vouches_for_unreported_payments_and_a_verdict_only_for_its_own():
    rows = [payment(number, START + number * HOUR) for number in range(10)]
    featurizer = featurizer_for(rows)
    later = START + DAY

    def fraud_rate(*labels, unsettled=()):
        history = featurizer.new_history()
        measure(featurizer, [*rows, payment("now", later, shop="other")], history)
        history.set_settled(unsettled, [False] * len(unsettled))
        for id_, fraud, source in labels:
            history.add_labels([id_], [fraud], source=source)
        return value_of("shop_fraud_rate_2d", featurizer, payment("next", later), history)

    assert np.isnan(fraud_rate())
    assert fraud_rate(("p1", 1, "feed")) == pytest.approx(1 / 10)
    assert fraud_rate(("p1", 1, "feed"), unsettled=["p2", "p3"]) == pytest.approx(1 / 8)
    assert fraud_rate(("p1", 1, "feed"), ("p2", 1, "verdict")) == pytest.approx(2 / 10)
    assert fraud_rate(("p1", 1, "feed"), ("p2", 1, "verdict"), ("p2", -1, "verdict")) == pytest.approx(1 / 10)
    assert fraud_rate(("p1", 1, "feed"), ("p1", 0, "feed"), ("unknown", 1, "feed")) == 0
    assert np.isnan(fraud_rate(("p1", 0, "verdict")))


def test_erasing_an_entity_leaves_what_a_stream_without_it_would():
    rows = stream(5, 200, late=0)
    featurizer = featurizer_for(rows)
    erased, never_seen = featurizer.new_history(), featurizer.new_history()
    measure(featurizer, rows[:150], erased)
    measure(featurizer, [row for row in rows[:150] if row["card"] != "c1"], never_seen)

    assert erased.erase("card", "c1") == sum(row["card"] == "c1" for row in rows[:150])

    after, expected = (measure(featurizer, rows[150:], history).X for history in (erased, never_seen))
    counts = [place for place, it in enumerate(featurizer.features) if "_count_" in it.name]
    np.testing.assert_array_equal(after[:, counts], expected[:, counts])
