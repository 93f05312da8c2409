from itertools import permutations

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

from fraudline.evaluation.metrics import Sweep
from fraudline.evaluation.ranking import (
    hits_at_k,
    ndcg_at_k,
    precision_at_k,
    resampled_sweep,
    sensitivity_at_k,
    top_count,
)

METRICS = (hits_at_k, sensitivity_at_k, precision_at_k, ndcg_at_k, Sweep.roc_auc)


def scored_rows(seed, rows=700, decimals=6):
    random = np.random.default_rng(seed)
    y = (random.random(rows) < 0.03).astype(int)
    return y, (random.normal(size=rows) + 1.5 * y).round(decimals)


def test_k_is_one_percent_rounded_half_up_and_at_least_one():
    assert top_count(np.array([1, 49, 149, 150, 250, 5981, 5934])).tolist() == [1, 1, 1, 2, 3, 60, 59]


def test_a_list_worked_by_hand():
    y = np.zeros(300, dtype=int)
    y[[1, 2, 50, 200]] = 1
    sweep = Sweep.of(y, -np.arange(300))
    assert hits_at_k(sweep) == 2
    assert sensitivity_at_k(sweep) == 0.5
    assert precision_at_k(sweep) == pytest.approx(2 / 3)
    assert ndcg_at_k(sweep) == pytest.approx((0.63093 + 0.5) / (1 + 0.63093 + 0.5), abs=1e-5)


@pytest.mark.parametrize("decimals", [0, 6])
@pytest.mark.parametrize("seed", range(5))
def test_ndcg_matches_scikit_learn_with_and_without_ties(seed, decimals):
    y, score = scored_rows(seed, decimals=decimals)
    assert ndcg_at_k(Sweep.of(y, score)) == pytest.approx(ndcg_score([y], [score], k=7))


def test_a_tie_at_the_cut_counts_as_the_mean_over_its_orders():
    tied = [1, 1, 0, 0, 0]
    y, score = np.array(tied + [0] * 195), np.array([1.0] * 5 + [0.0] * 195)
    assert hits_at_k(Sweep.of(y, score)) == pytest.approx(np.mean([sum(p[:2]) for p in permutations(tied)]))


def test_a_year_with_no_fraud_has_no_sensitivity_or_ndcg():
    sweep = Sweep.of(np.zeros(200), np.arange(200))
    assert np.isnan([sensitivity_at_k(sweep), ndcg_at_k(sweep)]).all()
    assert precision_at_k(sweep) == 0


@pytest.mark.parametrize("decimals", [0, 6])
def test_a_resample_scores_as_its_rows_written_out(decimals):
    y, score = scored_rows(0, decimals=decimals)
    counts = np.random.default_rng(1).poisson(1, (20, len(y)))
    sweep = resampled_sweep(y, score, counts)
    for metric in METRICS:
        expected = [metric(Sweep.of(y.repeat(held), score.repeat(held))) for held in counts]
        assert metric(sweep) == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("year", "k", "hits", "auc", "ndcg"),
    [
        (2003, 60, 8, 0.7352, 0.1307),
        (2004, 59, 4, 0.7829, 0.0857),
        (2005, 59, 2, 0.7397, 0.0375),
        (2006, 59, 1, 0.7543, 0.0213),
        (2007, 59, 1, 0.7104, 0.0190),
        (2008, 56, 0, 0.6296, 0.0000),
    ],
)
def test_baos_own_scores_give_their_figures(public_data, year, k, hits, auc, ndcg):
    rows = pl.read_parquet(public_data / "bao_scores.parquet").filter(fyear=year)
    sweep = Sweep.of(rows["misstate"], rows["score"])
    measured = (top_count(len(rows)), hits_at_k(sweep), sweep.roc_auc().round(4), ndcg_at_k(sweep).round(4))
    assert measured == (k, hits, auc, ndcg)
