"""A new fraud pattern in mid-stream: a service that retrains when it raises an alarm, against a frozen model.

Each week's payments are decided by a real server. Chargebacks come at their report times, and never for a
payment that was declined. Promotion is automatic, so it waits for a later period to mature.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import msgspec
import polars as pl
from administering import Administrator, administered
from workload import FOLDER

import fraudline
from fraudline.evaluation.metrics import average_precision

TRAINING_DAYS, NEW_FRAUD_DAY, DAYS = 63, 84, 180
PAST, MODEL = FOLDER / "drift.parquet", FOLDER / "drift.fl"


def play_week(server: Administrator, payments: pl.DataFrame, week: int, declined: set[str]) -> list[float]:
    scores = []
    for _, day in payments.filter(week=week).group_by("day", maintain_order=True):
        rows = msgspec.to_builtins(day.drop("is_fraud", "reported_at", "day", "week").to_dicts())
        answers = server.post("/v1/decisions/batch", rows)
        scores += [answer["score"] for answer in answers]
        declined.update(answer["id"] for answer in answers if answer["action"] == "decline")
        due = payments.filter(pl.col("reported_at").dt.date() == day["time"][0].date())
        labels = [
            {"id": id, "fraud": True, "reported": reported.isoformat()}
            for id, reported in due.select("transaction_id", "reported_at").iter_rows()
            if id not in declined
        ]
        server.post("/v1/labels", labels)
    return scores


def play(payments: pl.DataFrame, events: dict[str, int] | None) -> list[float]:
    """Every payment's score. With `events` the service learns, and the day of each step is noted there."""
    scores, declined = [], set()
    with administered(MODEL, "--data", PAST, "--auto-promote", "--check-every", "1d") as server:
        first = server.get("/healthz")["model"]
        for week in payments["week"].unique().sort():
            scores += play_week(server, payments, week, declined)
            if events is None or "promoted" in events:
                continue
            day, alarms = 7 * (week + 1), [alarm["name"] for alarm in server.check()["alarms"]]
            comparison = server.get("/v1/models")["comparison"]
            print(
                f"Day {day}: alarms {alarms}. {comparison['explanation'] if comparison else ''}", flush=True
            )
            if server.get("/healthz")["model"] != first:
                events["promoted"] = day
            elif {"missed_fraud", "drift"} & set(alarms):
                events.setdefault("flagged", day)
                # The new pattern's first chargebacks must mature before it can be learned.
                if day >= events["flagged"] + 14 and not (comparison and comparison["verdict"] == "waiting"):
                    server.retrain()
                    events["retrained"] = day
    return scores


def plot(payments: pl.DataFrame, events: dict[str, int], path: Path) -> None:
    figure, axes = plt.subplots(figsize=(8, 3.8), layout="constrained")
    weeks = [week for _, week in payments.group_by("week", maintain_order=True)]
    for name, colour in (("frozen", "#888888"), ("learning", "#1f66b3")):
        precisions = [average_precision(week["is_fraud"], week[name]) for week in weeks]
        axes.plot([week["day"].mean() for week in weeks], precisions, "o-", color=colour, label=name)
    for name, day in {"new pattern": NEW_FRAUD_DAY, **events}.items():
        axes.axvline(day, color="#bbbbbb", linestyle="--", linewidth=1, zorder=0)
        axes.text(day + 0.7, 0.03, name, rotation=90)
    axes.set(xlabel="Day", ylabel="Average precision in the week", ylim=(0, 1.02))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, default=FOLDER / "drift.png")
    options = parser.parse_args()
    FOLDER.mkdir(exist_ok=True)
    payments = fraudline.simulate(options.rows, options.seed, new_fraud_from=NEW_FRAUD_DAY / DAYS)
    day = pl.col("time").dt.ordinal_day().cast(pl.Int64) - 1
    past, live = payments.filter(day < TRAINING_DAYS), payments.filter(day >= TRAINING_DAYS)
    # An export holds only the chargebacks that had come by then.
    is_reported = pl.col("reported_at") <= past["time"].max()
    past.with_columns(
        is_fraud=is_reported.fill_null(False).cast(pl.Int8),
        reported_at=pl.when(is_reported).then("reported_at"),
    ).write_parquet(PAST)
    fraudline.train(PAST).save(MODEL)

    live, events = live.with_columns(day=day, week=day // 7), {}
    live = live.with_columns(frozen=pl.Series(play(live, None)), learning=pl.Series(play(live, events)))
    plot(live, events, options.plot)
    print(f"The new pattern began on day {NEW_FRAUD_DAY}. Then: {events}. The plot is {options.plot}.")
    if "promoted" not in events:
        raise SystemExit("No challenger was promoted.")
    before, after = live.filter(day < NEW_FRAUD_DAY), live.filter(day >= events["promoted"])
    was = average_precision(before["is_fraud"], before["frozen"])
    frozen, learning = (average_precision(after["is_fraud"], after[name]) for name in ("frozen", "learning"))
    print(
        f"Average precision: {was:.3f} before it. After promotion, {frozen:.3f} frozen and {learning:.3f} learning."
    )
    print(f"Retraining won back {(learning - frozen) / (was - frozen):.0%} of the loss (target: 80%).")


if __name__ == "__main__":
    main()
