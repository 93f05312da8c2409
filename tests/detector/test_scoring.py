import logging
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import fraudline


@pytest.fixture
def detector(detector_file):
    return fraudline.load(detector_file)


@pytest.fixture
def new(traffic):
    return traffic.tail(2000)


def test_a_file_rows_and_restarts_give_the_same_scores(detector, new, tmp_path):
    whole = detector.score(new)

    decisions = []
    for part in new.iter_slices(700):
        assert detector.score(part).equals(whole[len(decisions) : len(decisions) + part.height])
        decisions += [detector.decide(dict(reversed(row.items()))) for row in part.iter_rows(named=True)]
        detector.save(tmp_path / "model.fl")
        detector = fraudline.load(tmp_path / "model.fl")

    assert whole.columns == ["transaction_id", "score", "action", "reasons"]
    assert [it.score for it in decisions] == whole["score"].to_list()
    assert [it.action for it in decisions] == whole["action"].to_list()
    assert ["; ".join(it.reasons) for it in decisions] == whole["reasons"].to_list()


def test_scoring_changes_nothing_and_keeps_the_input_order(detector, new):
    new = new.unique("time", keep="first", maintain_order=True)
    shuffled = new.sample(fraction=1, shuffle=True, seed=0).select(reversed(new.columns))

    first, second = detector.score(new), detector.score(shuffled.to_pandas())

    assert second["transaction_id"].equals(shuffled["transaction_id"])
    assert second.sort("transaction_id").equals(first.sort("transaction_id"))


def test_a_later_row_or_an_unreported_label_never_changes_an_earlier_score(detector, new):
    cut = 1500
    not_yet_due = pl.col("time") > new["time"][cut] - timedelta(microseconds=detector.featurizer.history.lag)
    changed = new.with_columns(
        is_fraud=pl.when(not_yet_due).then(1 - pl.col("is_fraud")).otherwise("is_fraud"),
        amount=pl.when(pl.int_range(pl.len()) >= cut).then(9999.0).otherwise("amount"),
    )
    before = detector.score(new)["score"]

    assert detector.score(changed)["score"].head(cut).equals(before.head(cut))
    assert not detector.score(new.with_columns(is_fraud=1))["score"].equals(before)


def test_alerts_and_only_alerts_have_reasons_unless_asked(detector, new):
    scored = detector.score(new)
    assert (scored["action"] != "approve").any()
    assert ((scored["action"] != "approve") == (scored["reasons"] != "")).all()
    assert (detector.score(new.head(50), explain="all")["reasons"] != "").all()


def test_every_feature_can_be_put_in_words(detector, new):
    row = detector.schema.clean_row(new.row(0, named=True))
    for feature in range(len(detector.featurizer.features)):
        sentences = [detector.wording.sentence(feature, value, row) for value in (np.nan, 0.0, 1.0, 2.5)]
        assert not any(word in ("nan", "None") for text in sentences for word in text.split())
        assert "{" not in detector.wording.label(feature)


def test_shapley_values_add_up_to_the_models_output(detector, new):
    rows = [detector.schema.clean_row(row | {"country": None}) for row in new.head(100).iter_rows(named=True)]
    X = detector.decide_rows(rows).features
    np.testing.assert_allclose(
        detector.scorer.shapley(X).sum(axis=1), detector.scorer.pipeline.margin(X), atol=1e-9
    )


def test_overlapping_rows_count_once(detector, traffic, new, caplog):
    with caplog.at_level(logging.INFO, "fraudline.notes"):
        overlapping = detector.score(traffic.tail(2500))
    assert overlapping.tail(2000).equals(detector.score(new))
    assert "overlaps" in caplog.text
    assert "500 rows were in history already" in caplog.text


def test_data_from_before_the_kept_history_is_replayed_from_empty(detector, traffic, caplog):
    earlier = traffic.head(1000).with_columns(pl.col("time") - timedelta(days=400))
    with caplog.at_level(logging.INFO, "fraudline.notes"):
        assert detector.score(earlier).height == 1000
    assert "replayed from an empty history" in caplog.text


def test_one_stray_old_row_does_not_cost_a_file_its_history(detector, new):
    stray = new.head(1).with_columns(pl.col("time") - timedelta(days=4000))
    scored = detector.score(pl.concat([new, stray]))
    assert scored.head(2000).equals(detector.score(new))
    assert "before the kept history" in scored["reasons"][-1]


def test_a_future_event_is_scored_flagged_and_forgotten(detector, new):
    row, kept = new.row(0, named=True), len(detector.history)
    assert detector.decide(row | {"time": datetime.now() + timedelta(days=2)}).flag == "future"
    assert len(detector.history) == kept


def test_unseen_values_score_and_twins_in_one_second_are_two_rows(detector, new):
    twin = (
        new.head(1)
        .drop("transaction_id")
        .with_columns(merchant_id=pl.lit("new"), merchant_category=pl.lit("new"))
    )
    scored = detector.score(pl.concat([twin, twin]))
    assert scored["score"].is_between(0, 1, closed="none").to_list() == [True, True]
    assert scored["score"][0] != scored["score"][1]


def test_an_empty_table_gives_an_empty_result(detector, new):
    assert detector.score(new.head(0)).shape == (0, 4)


def test_a_burst_of_one_dollar_card_tests_is_stopped():
    traffic = fraudline.simulate(40_000, 1).drop("reported_at")
    detector = fraudline.train(traffic)
    victims = traffic.filter(is_fraud=0, channel="web").tail(10).drop("is_fraud")

    for number, victim in enumerate(victims.iter_rows(named=True)):
        start = traffic["time"].max() + timedelta(hours=1 + number)
        probes = [
            victim
            | {"transaction_id": f"probe {number} {n}", "time": start + timedelta(seconds=10 * n)}
            | {"amount": 1.0, "device_id": f"thief {number}"}
            for n in range(10)
        ]
        assert "approve" not in [detector.decide(probe).action for probe in probes][3:]


def test_evaluate_leaves_out_what_was_learned_and_agrees_with_scikit_learn(detector, traffic, new):
    from sklearn.metrics import average_precision_score

    expected = average_precision_score(new["is_fraud"], detector.score(new)["score"])
    assert fraudline.evaluate(detector, new).to_json()["metrics"]["average_precision"] == pytest.approx(
        expected
    )

    whole = fraudline.evaluate(detector, traffic)
    assert 2000 < whole.assessment.rows < 3000
    assert any("learned from are left out" in note for note in whole.notes)
    assert fraudline.evaluate(detector, fraudline.simulate(3000, 99)).assessment.rows == 3000
