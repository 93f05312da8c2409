import numpy as np
import polars as pl
import pytest

import fraudline


@pytest.fixture(scope="session")
def awkward():
    """Payments out of time order, with ties, blanks, repeats, strays and a merchant that has half the rows."""
    frame, random = fraudline.simulate(16_000, 5), np.random.default_rng(0)

    def chance(share):
        return pl.Series(random.random(frame.height) < share)

    frame = frame.with_columns(
        pl.col("time").dt.truncate("2h")
        + pl.when(chance(0.0005)).then(pl.duration(days=36_500)).otherwise(pl.duration()),
        pl.when(chance(0.5)).then(pl.lit("M-busy")).otherwise("merchant_id").alias("merchant_id"),
        *(pl.when(~chance(0.03)).then(name) for name in ("card_id", "amount", "country", "is_fraud")),
    )
    return pl.concat([frame, frame.sample(40, seed=0)]).sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture(scope="session")
def early(awkward):
    return awkward.filter(pl.col("time") < pl.datetime(2025, 4, 20))


@pytest.fixture(scope="session")
def detector(early):
    """Its labels enter at their report times."""
    return fraudline.train(early, id="transaction_id", settings={"trees": 40})


@pytest.fixture(scope="session")
def rules():
    return {
        "rule": [
            {"name": "listed", "when": "card_id IN watched", "action": "review"},
            {"name": "large", "when": "amount > 400", "action": "decline", "shadow": True},
        ],
        "lists": {"watched": {"values": ["C00007", "C00011"]}},
    }
