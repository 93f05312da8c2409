import polars as pl

import fraudline


def test_a_literal_means_spending_where_the_export_writes_debits_as_negative(traffic):
    debits = traffic.head(3000).with_columns(-pl.col("amount"))
    detector = fraudline.train(debits, settings={"trees": 5})
    for when in ("amount > 200", "amount > '200'"):
        scored = detector.score(debits, rules={"rule": [{"name": "big", "when": when, "action": "review"}]})
        assert (scored["rules"] == "big").equals(debits["amount"] < -200)
