"""The service's top rate with 100 rules, against its rate with none."""

import argparse
from statistics import mean

import tomli_w
from administering import administered
from throughput import wrk
from workload import FOLDER, MODEL, ORDINARY, prepare

RULES = FOLDER / "rules.toml"


def hundred_rules() -> dict[str, object]:
    """Ten kinds, each with ten thresholds. A third are in shadow."""
    conditions = [
        condition
        for k in range(10)
        for condition in (
            f"amount > {900 + 100 * k}",
            f"times_usual >= {15 + k} AND earlier_payments > {5 + k}",
            f"merchant_id_fraud_rate_7d > {0.3 + k / 20:.2f} AND merchant_id_count_1d >= {k % 3}",
            f"card_id_count_1h >= {5 + k} OR card_id_spent_1d > {2000 + 100 * k}",
            f"new_device_id AND hour BETWEEN {k / 4} AND {k / 4 + 1} AND amount > {100 + k}",
            f"score > {0.2 + k / 20:.2f} AND amount / usual_amount > {1 + k / 10}",
            f"merchant_id IN ('M0000{k}', 'M0010{k}', 'M0020{k}') AND amount > {200 + k}",
            f"card_id IN watched AND amount > {80 + 5 * k}",
            f"device_id LIKE 'D00{k}%' AND coalesce(card_id_deviation, 0) > {3 + k / 10}",
            f"amount > CASE WHEN weekday >= 5 THEN {200 + k} ELSE {250 + k} END AND NOT score < 0.01",
        )
    ]
    rules = [
        {"name": f"rule {n}", "when": when, "action": ("review", "decline")[n % 2], "shadow": n % 3 == 0}
        for n, when in enumerate(conditions)
    ]
    return {"rule": rules, "lists": {"watched": [f"C{card:05}" for card in range(0, 10_000, 100)]}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    prepare()
    RULES.write_text(tomli_w.dumps(hundred_rules()))
    rates: dict[str, list[float]] = {"no rules": [], "100 rules": []}
    for _ in range(options.rounds):
        for title, arguments in zip(rates, ((), ("--rules", RULES)), strict=True):
            with administered(MODEL, *arguments) as server:
                rate, p99 = wrk(server.port, options.seconds, 64, ORDINARY, 0)
                tested = server.post("/v1/rules/test", {}) if arguments else {"rules": [], "rows": 1}
            hits = sum(rule["hits"] for rule in tested["rules"]) / tested["rows"]
            print(
                f"{title:10} {rate:8,.0f} a second   p99 {p99:5.1f} ms   {hits:.2f} hits a payment",
                flush=True,
            )
            rates[title].append(rate)
    kept = mean(rates["100 rules"]) / mean(rates["no rules"])
    print(f"With 100 rules the service keeps {kept:.0%} of its rate (target: 80%).")


if __name__ == "__main__":
    main()
